#nullable enable
using System;

namespace Worldkeep
{
    /// <summary>Bytes as the key of a dictionary. A look-up can use a scratch buffer, and so allocate nothing.</summary>
    internal readonly struct ByteKey : IEquatable<ByteKey>
    {
        private readonly ArraySegment<byte> bytes;

        public ByteKey(ArraySegment<byte> bytes) => this.bytes = bytes;

        public bool Equals(ByteKey other) => bytes.AsSpan().SequenceEqual(other.bytes);

        public override bool Equals(object? obj) => obj is ByteKey other && Equals(other);

        public override int GetHashCode()
        {
            var hash = default(HashCode);
            foreach (byte each in bytes.AsSpan()) hash.Add(each);
            return hash.ToHashCode();
        }
    }

    /// <summary>One row of the cache, and every view's holding of it.</summary>
    internal abstract class Slot
    {
        private Holding? first;

        protected Slot(byte[] key) => Key = key;

        public byte[] Key { get; }

        /// <summary>The row that the game sees, or null if it sees none.</summary>
        public byte[]? Shown { get; set; }
        public bool IsTouched { get; set; }

        /// <summary>The holding to show, or null if the row has gone.</summary>
        public Holding? Best
        {
            get
            {
                Holding? best = first;
                for (Holding? each = first?.Next; each != null; each = each.Next)
                {
                    if (each.Rank > best!.Rank) best = each;
                }
                return best;
            }
        }

        public bool IsInArea
        {
            get
            {
                Holding? each = first;
                while (each != null && each.IsExact) each = each.Next;
                return each != null;
            }
        }

        public abstract void Commit();

        public void Add(Holding holding) => (holding.Next, first) = (first, holding);

        public void Remove(Holding holding)
        {
            if (first == holding)
            {
                first = holding.Next;
                return;
            }
            Holding before = first!;
            while (before.Next != holding) before = before.Next!;
            before.Next = holding.Next;
        }
    }
}
