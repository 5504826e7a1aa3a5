#nullable enable
using System.Collections.Generic;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>A client's tables. Views change their holdings freely, and the game sees none of it until a commit.</summary>
    internal sealed class Cache
    {
        private readonly Dictionary<string, Table> tables = new Dictionary<string, Table>();
        private readonly Queue<Slot> touched = new Queue<Slot>();
        private readonly Queue<Holding> changed = new Queue<Holding>();
        private readonly Client client;

        public Cache(Client client) => this.client = client;

        public TickClock Ticks { get; } = new TickClock();
        public Callbacks Callbacks => client.Callbacks;

        /// <summary>The tick of the message that is being applied.</summary>
        public uint Tick { get; private set; }

        public void At(uint tick, long arrived)
        {
            Tick = tick;
            Ticks.Observe(tick, arrived);
        }

        public void Add(Table table) => tables.Add(table.Name, table);

        /// <summary>The generated table for one of the server's, which may have been renamed since.</summary>
        public Table? Find(Definition server) =>
            tables.TryGetValue(server.Name, out Table? table) || tables.TryGetValue(server.FormerName ?? "", out table) ? table : null;

        public void Touch(Slot slot)
        {
            if (!slot.IsTouched) touched.Enqueue(slot);
            slot.IsTouched = true;
        }

        public void Touch(Holding holding)
        {
            if (!holding.IsTouched) changed.Enqueue(holding);
            holding.IsTouched = true;
        }

        public void Report(Table table, string cause) =>
            Callbacks.Add(Stage.Subscriptions, () => client.Report($"a row of `{table.Name}` cannot be read: {cause}"));

        /// <summary>Gives each changed holding to its row's slot.</summary>
        public void Place()
        {
            while (changed.TryDequeue(out Holding? holding)) holding.Place();
        }

        /// <summary>Shows every change, and makes its callback due. Returns whether there was any to look at.</summary>
        public bool Commit()
        {
            Place();
            bool hasWork = touched.Count > 0;
            while (touched.TryDequeue(out Slot? slot))
            {
                slot.IsTouched = false;
                slot.Commit();
            }
            return hasWork;
        }
    }
}
