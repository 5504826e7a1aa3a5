#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>Picks some columns out of encoded rows.</summary>
    internal sealed class Projection
    {
        private readonly Reader r = new Reader();
        private readonly Writer w = new Writer();
        private readonly ArraySegment<byte>[] values;
        private readonly Shape row;
        private readonly int[] columns;

        public Projection(Shape row, int[] columns) =>
            (this.row, this.columns, values) = (row, columns, new ArraySegment<byte>[columns.DefaultIfEmpty(-1).Max() + 1]);

        /// <summary>Their values, one after another, in a buffer that the next call overwrites.</summary>
        public ArraySegment<byte> Of(ArraySegment<byte> bytes)
        {
            Split(bytes);
            foreach (int column in columns) w.Raw(values[column]);
            return w.Written;
        }

        public byte[] SortKey(ArraySegment<byte> bytes)
        {
            Split(bytes);
            foreach (int column in columns) row.Parts[column].Shape.SortKey(r.Over(values[column]), w);
            return w.ToArray();
        }

        private void Split(ArraySegment<byte> bytes)
        {
            w.Clear();
            r.Over(bytes);
            for (int at = 0; at < values.Length; at++) values[at] = row.Parts[at].Shape.Take(r);
        }
    }

    /// <summary>
    /// A table's rows by the whole of a unique key, or by the first column of an ordered one. Even a unique key
    /// can have two rows for a moment, when one is left from before a lost link.
    /// </summary>
    internal sealed class Index
    {
        private readonly Dictionary<ByteKey, LinkedList<Slot>> groups = new Dictionary<ByteKey, LinkedList<Slot>>();
        private readonly Dictionary<Slot, (ByteKey Key, LinkedListNode<Slot> Node)> places =
            new Dictionary<Slot, (ByteKey, LinkedListNode<Slot>)>();
        private readonly Reader r = new Reader();
        private readonly Projection grouped;
        private readonly Projection whole;
        private readonly Shape firstColumn;

        public Index(Shape row, string kind, int[] columns)
        {
            (whole, firstColumn) = (new Projection(row, columns), row.Parts[columns[0]].Shape);
            grouped = kind == "ordered" ? new Projection(row, new[] { columns[0] }) : whole;
        }

        /// <summary>Files a slot under what it now shows.</summary>
        public void Update(Slot slot)
        {
            ArraySegment<byte> key = slot.Shown == null ? default : grouped.Of(slot.Shown);
            if (places.TryGetValue(slot, out var old))
            {
                if (old.Key.Equals(new ByteKey(key))) return;
                if (old.Node.List!.Count == 1) groups.Remove(old.Key);
                old.Node.List.Remove(old.Node);
                places.Remove(slot);
            }
            if (slot.Shown == null) return;
            var kept = new ByteKey(key.ToArray());
            if (!groups.TryGetValue(kept, out LinkedList<Slot>? group)) groups[kept] = group = new LinkedList<Slot>();
            places[slot] = (kept, group.AddLast(slot));
        }

        public Slot? Find(ArraySegment<byte> key)
        {
            if (!groups.TryGetValue(new ByteKey(key), out LinkedList<Slot>? group)) return null;
            foreach (Slot slot in group)
            {
                if (slot.Best?.IsStale == false) return slot;
            }
            return group.Last!.Value;
        }

        /// <summary>The rows whose first columns are <paramref name="prefix"/>, in the index's order.</summary>
        public IEnumerable<Slot> Filter(ArraySegment<byte> prefix) =>
            groups.TryGetValue(new ByteKey(firstColumn.Take(r.Over(prefix))), out LinkedList<Slot>? group)
                ? group.Where(slot => whole.Of(slot.Shown!).AsSpan().StartsWith(prefix))
                    .OrderBy(slot => whole.SortKey(slot.Shown!), ByteOrder.Instance)
                : Enumerable.Empty<Slot>();
    }

    internal sealed class ByteOrder : IComparer<byte[]>
    {
        public static readonly ByteOrder Instance = new ByteOrder();

        public int Compare(byte[]? x, byte[]? y) => x.AsSpan().SequenceCompareTo(y);
    }
}
