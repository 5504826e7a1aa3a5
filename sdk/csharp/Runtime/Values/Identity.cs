#nullable enable
using System;
using System.Buffers.Binary;
using System.Globalization;
using System.Linq;

namespace Worldkeep
{
    /// <summary>Who a player is. It stays the same across connections and restarts.</summary>
    public readonly struct Identity : IEquatable<Identity>
    {
        private readonly ulong high;
        private readonly ulong low;

        internal Identity(ReadOnlySpan<byte> bytes)
            : this(BinaryPrimitives.ReadUInt64BigEndian(bytes), BinaryPrimitives.ReadUInt64BigEndian(bytes.Slice(8))) { }

        private Identity(ulong high, ulong low) => (this.high, this.low) = (high, low);

        /// <summary>Reads what <see cref="ToString"/> writes.</summary>
        public static Identity Parse(string text)
        {
            if (text.Length != 32 || !text.All(Uri.IsHexDigit)) throw new FormatException("an identity is 32 hexadecimal digits");
            ulong Half(int start) => ulong.Parse(text.AsSpan(start, 16), NumberStyles.HexNumber, CultureInfo.InvariantCulture);
            return new Identity(Half(0), Half(16));
        }

        /// <summary>32 hexadecimal digits.</summary>
        public override string ToString() => $"{high:x16}{low:x16}";

#pragma warning disable CS1591 // Equality is by value.
        public bool Equals(Identity other) => high == other.high && low == other.low;
        public override bool Equals(object? obj) => obj is Identity other && Equals(other);
        public override int GetHashCode() => HashCode.Combine(high, low);
        public static bool operator ==(Identity a, Identity b) => a.Equals(b);
        public static bool operator !=(Identity a, Identity b) => !a.Equals(b);
#pragma warning restore CS1591

        internal void CopyTo(Span<byte> bytes)
        {
            BinaryPrimitives.WriteUInt64BigEndian(bytes, high);
            BinaryPrimitives.WriteUInt64BigEndian(bytes.Slice(8), low);
        }
    }
}
