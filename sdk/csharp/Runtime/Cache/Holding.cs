#nullable enable
using System;
using System.IO;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>One table of a view, and the way from its rows to the generated table's.</summary>
    internal sealed class Source
    {
        private readonly Reader r = new Reader();
        private readonly Writer w = new Writer();
        private readonly Conversion.Step? step;

        /// <summary>Throws <see cref="InvalidDataException"/> if the table's rows can never be read.</summary>
        public Source(Table table, Definition server)
        {
            (Table, step) = (table, Conversion.Between(server, table.Definition));
            if (server.IsEvent != table is IEvents) throw new InvalidDataException("it has changed between rows and events");
            IsExact = Array.TrueForAll(server.Quanta, quantum => quantum == null);
        }

        public Table Table { get; }

        /// <summary>Whether no value of it comes in datagrams.</summary>
        public bool IsExact { get; }

        /// <summary>A row as the generated code reads it, in <paramref name="old"/> if it needs a copy and fits there.</summary>
        public byte[] Convert(byte[] row, byte[]? old)
        {
            if (step == null) return row;
            step(r.Over(row), w.Clear());
            return w.ToArray(old);
        }
    }

    /// <summary>One view's copy of one row.</summary>
    internal sealed class Holding
    {
        private readonly Source source;
        private byte[]? served;

        public Holding(Source source, Entity entity) => (this.source, Entity) = (source, entity);

        public Entity Entity { get; }

        /// <summary>The row as the generated code reads it.</summary>
        public byte[]? Bytes { get; private set; }
        public Slot? Slot { get; private set; }
        public Holding? Next { get; set; }
        public bool IsTouched { get; set; }

        /// <summary>Whether its view has been replaced by one that is not ready yet.</summary>
        public bool IsStale { get; set; }
        public bool IsExact => source.IsExact;

        /// <summary>Of a row's holdings, the one with the highest rank is shown.</summary>
        public long Rank => (IsExact ? 1L << 33 : Entity.Tick) + (IsStale ? 0 : 1L << 32);

        /// <summary>Notes that the server's row is new or has changed in place.</summary>
        public void Set(byte[] row)
        {
            served = row;
            source.Table.Cache.Touch(this);
        }

        public void Release()
        {
            served = null;
            MoveTo(null);
        }

        /// <summary>Finds the slot of the row. One that does not fit the generated type is reported, and has none.</summary>
        public void Place()
        {
            IsTouched = false;
            if (served == null) return;
            try
            {
                Bytes = source.Convert(served, Bytes);
                MoveTo(source.Table.SlotFor(Bytes, Slot));
            }
            catch (InvalidDataException error)
            {
                if (Slot != null || Bytes == null) source.Table.Cache.Report(source.Table, error.Message);
                Bytes = Array.Empty<byte>();
                MoveTo(null);
            }
        }

        private void MoveTo(Slot? slot)
        {
            if (Slot != null) source.Table.Cache.Touch(Slot);
            if (slot == Slot) return;
            Slot?.Remove(this);
            Slot = slot;
            if (slot == null) return;
            slot.Add(this);
            source.Table.Cache.Touch(slot);
        }
    }
}
