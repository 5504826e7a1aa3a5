#nullable enable
using System;
using System.Collections;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>The rows of one table that the subscriptions hold, each once, in no set order.</summary>
    public abstract class Table<TRow> : Table, IReadOnlyCollection<TRow>, INotice where TRow : struct
    {
        private readonly Reader r = new Reader();
        private readonly Writer w = new Writer();
        private readonly Dictionary<ByteKey, Entry> slots = new Dictionary<ByteKey, Entry>();
        private readonly List<Entry> shown = new List<Entry>();
        private readonly Queue<(TRow? Old, TRow? New)> due = new Queue<(TRow?, TRow?)>();

        /// <summary>An index is built when it is first used.</summary>
        private readonly Dictionary<int, Index> indexes = new Dictionary<int, Index>();
        private Projection? identity;
        private Motion? motion;

        /// <summary>For generated code.</summary>
        protected Table(Client client, string name, string definition) : base(client, name, definition) { }

        /// <summary>A row has come into the cache.</summary>
        public event Action<TRow>? Inserted;

        /// <summary>A row has changed, from the first value to the second.</summary>
        public event Action<TRow, TRow>? Updated;

        /// <summary>A row has left the cache.</summary>
        public event Action<TRow>? Deleted;

        /// <summary>The number of rows.</summary>
        public int Count => shown.Count;

        /// <summary>Every row, as <see cref="Interpolate"/> gives it.</summary>
        public Enumerator Interpolated => new Enumerator(this, true);

        private Motion Motion => motion ??= new Motion(Definition);

        /// <summary>Picks the primary key, or the whole row if there is none.</summary>
        private Projection Identity => identity ??= new Projection(
            Definition.Row,
            Array.Find(Definition.Indexes, index => index.Kind == "primary").Columns
                ?? Enumerable.Range(0, Definition.Row.Parts.Length).ToArray());

        /// <summary>
        /// The cached row with the same key, with its latest-class floats as they were a moment before the last
        /// poll. A row in no area is as it is cached, and one that is not cached comes back as it was given.
        /// </summary>
        public TRow Interpolate(TRow row)
        {
            Write(w.Clear(), row);
            return Lookup(Identity.Of(w.Written)) is Entry entry ? Smoothed(entry) : row;
        }

        /// <summary>Goes through the rows, and allocates nothing.</summary>
        public Enumerator GetEnumerator() => new Enumerator(this, false);

        IEnumerator<TRow> IEnumerable<TRow>.GetEnumerator() => GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

        void INotice.Fire()
        {
            var (before, after) = due.Dequeue();
            if (!before.HasValue) Inserted?.Invoke(after!.Value);
            else if (!after.HasValue) Deleted?.Invoke(before.Value);
            else Updated?.Invoke(before.Value, after.Value);
        }

        internal override Slot SlotFor(byte[] row, Slot? likely)
        {
            ArraySegment<byte> key = Identity.Of(row);
            if (likely != null && key.AsSpan().SequenceEqual(likely.Key)) return likely;
            if (slots.TryGetValue(new ByteKey(key), out Entry? entry)) return entry;
            entry = new Entry(this, key.ToArray());
            return slots[new ByteKey(entry.Key)] = entry;
        }

        /// <summary>Decodes a row.</summary>
        protected abstract TRow Read(Reader r);

        /// <summary>Encodes a row.</summary>
        protected abstract void Write(Writer w, TRow row);

        /// <summary>A row with its latest-class columns replaced by those that are read.</summary>
        protected virtual TRow ReadLatest(Reader r, TRow row) => row;

        /// <summary>An empty writer for the columns of a key.</summary>
        protected Writer Key() => w.Clear();

        /// <summary>Looks a key up in a unique index.</summary>
        protected TRow? Find(int index, Writer key) => Definition.Indexes[index].Kind == "primary"
            ? Lookup(key.Written)?.Row
            : (IndexAt(index).Find(key.Written) as Entry)?.Row;

        /// <summary>Looks the first columns of a key up in an ordered index.</summary>
        protected List<TRow> Filter(int index, Writer key) =>
            IndexAt(index).Filter(key.Written).Select(slot => ((Entry)slot).Row).ToList();

        /// <summary>A focus on the row with a primary key.</summary>
        protected Focus Follow(Writer key)
        {
            Writer focus = Query.Begin(2);
            focus.Block(key.Written);
            return new Focus(focus);
        }

        private Entry? Lookup(ArraySegment<byte> key) =>
            slots.TryGetValue(new ByteKey(key), out Entry? entry) && entry.Shown != null ? entry : null;

        private Index IndexAt(int position)
        {
            if (indexes.TryGetValue(position, out Index? index)) return index;
            var (kind, columns) = Definition.Indexes[position];
            indexes[position] = index = new Index(Definition.Row, kind, columns);
            foreach (Entry entry in shown) index.Update(entry);
            return index;
        }

        private TRow Smoothed(Entry entry) =>
            entry.Trail == null ? entry.Row : ReadLatest(Motion.Smoothed(entry.Shown!, entry.Trail, Cache.Ticks), entry.Row);

        private void Commit(Entry entry)
        {
            byte[]? bytes = entry.Best?.Bytes;
            bool isSame = bytes != null && entry.Shown.AsSpan().SequenceEqual(bytes);
            if (bytes == null || !entry.IsInArea) entry.Trail = null;
            else if (!isSame || entry.Trail?.Epoch != Cache.Ticks.Epoch) entry.Trail = Motion.Record(bytes, entry.Trail, Cache);
            if (isSame) return;

            TRow? before = entry.Shown == null ? (TRow?)null : entry.Row;
            TRow? after = bytes == null ? null : Decode(entry, bytes);
            if (after.HasValue) Show(entry, bytes!, after.Value);
            else Hide(entry);
            foreach (Index index in indexes.Values) index.Update(entry);
            if (!before.HasValue && !after.HasValue) return;
            due.Enqueue((before, after));
            Cache.Callbacks.Add(Stage.Rows, this);
        }

        private TRow? Decode(Entry entry, byte[] bytes)
        {
            try
            {
                bool hasOnlyMoved = entry.Shown != null && Motion.IsAllThatDiffers(entry.Shown, bytes);
                return hasOnlyMoved ? ReadLatest(Motion.Current(bytes), entry.Row) : Read(r.Over(bytes));
            }
            catch (InvalidDataException error)
            {
                Cache.Report(this, error.Message);
                return null;
            }
        }

        private void Show(Entry entry, byte[] bytes, TRow row)
        {
            if (entry.Shown == null)
            {
                entry.Position = shown.Count;
                shown.Add(entry);
            }
            if (entry.Shown?.Length != bytes.Length) entry.Shown = new byte[bytes.Length];
            bytes.CopyTo(entry.Shown, 0);
            entry.Row = row;
        }

        private void Hide(Entry entry)
        {
            if (entry.Best == null) slots.Remove(new ByteKey(entry.Key));
            if (entry.Shown == null) return;
            Entry last = shown[shown.Count - 1];
            shown[last.Position = entry.Position] = last;
            shown.RemoveAt(shown.Count - 1);
            entry.Shown = null;
        }

        /// <summary>Goes through a table's rows. Polling or unsubscribing meanwhile can make it throw.</summary>
        public struct Enumerator : IEnumerator<TRow>, IEnumerable<TRow>
        {
            private readonly Table<TRow> table;
            private readonly bool interpolates;
            private List<Entry>.Enumerator entries;

            internal Enumerator(Table<TRow> table, bool interpolates) =>
                (this.table, this.interpolates, entries) = (table, interpolates, table.shown.GetEnumerator());

#pragma warning disable CS1591 // These are as for any enumerator.
            public TRow Current => interpolates ? table.Smoothed(entries.Current) : entries.Current.Row;
            public bool MoveNext() => entries.MoveNext();
            public void Reset() => entries = table.shown.GetEnumerator();
            public void Dispose() => entries.Dispose();
            public Enumerator GetEnumerator() => new Enumerator(table, interpolates);
#pragma warning restore CS1591

            object IEnumerator.Current => Current;
            IEnumerator<TRow> IEnumerable<TRow>.GetEnumerator() => GetEnumerator();
            IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
        }

        private sealed class Entry : Slot
        {
            private readonly Table<TRow> table;

            public Entry(Table<TRow> table, byte[] key) : base(key) => this.table = table;

            public TRow Row { get; set; }
            public int Position { get; set; }
            public Trail? Trail { get; set; }

            public override void Commit() => table.Commit(this);
        }
    }
}
