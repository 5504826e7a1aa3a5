#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>Any generated table.</summary>
    public abstract class Table
    {
        private readonly string json;
        private Definition? definition;

        private protected Table(Client client, string name, string definition)
        {
            (Cache, Name, json) = (client.Cache, name, definition);
            Cache.Add(this);
        }

        /// <summary>Its name in the schema.</summary>
        public string Name { get; }

        internal Cache Cache { get; }

        /// <summary>Parsed when first needed, since a world can have hundreds of tables.</summary>
        internal Definition Definition => definition ??= new Definition(Json.Parse(json));

        /// <summary>The slot of a row, which is most often the one that it had.</summary>
        internal virtual Slot? SlotFor(byte[] row, Slot? likely) => null;
    }

    internal interface IEvents
    {
        void Emit(Source source, byte[] row);
    }

    /// <summary>A table whose rows are delivered once and not kept.</summary>
    public abstract class EventTable<TRow> : Table, IEvents, INotice where TRow : struct
    {
        private readonly Reader r = new Reader();
        private readonly Queue<TRow> due = new Queue<TRow>();

        /// <summary>For generated code.</summary>
        protected EventTable(Client client, string name, string definition) : base(client, name, definition) { }

        /// <summary>An event has come. It fires once for each subscription that selects the whole of it.</summary>
        public event Action<TRow>? Emitted;

        void IEvents.Emit(Source source, byte[] row)
        {
            try
            {
                due.Enqueue(Read(r.Over(source.Convert(row, null))));
                Cache.Callbacks.Add(Stage.Events, this);
            }
            catch (InvalidDataException error)
            {
                Cache.Report(this, error.Message);
            }
        }

        void INotice.Fire()
        {
            TRow row = due.Dequeue();
            Emitted?.Invoke(row);
        }

        /// <summary>Decodes a row.</summary>
        protected abstract TRow Read(Reader r);
    }
}
