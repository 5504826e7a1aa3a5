#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>What a handle names: a row, or none, for each table of its view.</summary>
    internal sealed class Entity
    {
        public Entity(int tables, int lanes) =>
            (Rows, Holdings, LaneOffsets) = (new byte[tables][], new Holding[tables], lanes == 0 ? Array.Empty<int>() : new int[lanes]);

        public byte[]?[] Rows { get; }
        public Holding?[] Holdings { get; }

        /// <summary>Where each lane's value is in its row, so that a datagram writes it in place.</summary>
        public int[] LaneOffsets { get; }

        /// <summary>The tick of its put or its last datagram.</summary>
        public uint Tick { get; set; }
    }

    /// <summary>One opening of a subscription: its entities as the server encodes them, and their holdings in the cache.</summary>
    internal sealed class View
    {
        private readonly Reader r = new Reader();
        private readonly Reader inner = new Reader();
        private readonly Writer w = new Writer();
        private readonly Dictionary<uint, Entity> entities = new Dictionary<uint, Entity>();
        private readonly List<(int Table, Shape Leaf, float Quantum)> lanes = new List<(int, Shape, float)>();
        private readonly Cache cache;
        private readonly Definition[] tables;
        private readonly int[] firstLanes;
        private readonly Source?[] sources;
        private ResultRow[]? rows;

        public View(Cache cache, string json)
        {
            (this.cache, tables) = (cache, Json.Parse(json).Map(table => new Definition(table)));
            if (tables.Length == 0) throw Reader.Invalid("view: it has no tables");
            (firstLanes, sources) = (new int[tables.Length], new Source[tables.Length]);
            for (int at = 0; at < tables.Length; at++)
            {
                firstLanes[at] = lanes.Count;
                foreach (var (leaf, quantum) in tables[at].Leaves.Where(leaf => leaf.Quantum != null))
                {
                    if (leaf.Width == 0 || leaf.Width > 4 || lanes.Count == Limits.AreaLanesMax) throw Reader.Invalid("lane");
                    lanes.Add((at, leaf, leaf.Kind == Kind.Float ? quantum!.Value : 0));
                }
            }
            Result = new ResultColumns(tables);
            FindSources();
        }

        public ResultColumns Result { get; private set; }

        /// <summary>Why the generated types cannot hold its rows, or null.</summary>
        public string? Misfit { get; private set; }
        public bool HasChanged { get; set; }
        public ResultRow[] Rows => rows ??= Result.RowsOf(entities.Values);

        public bool HasRowsOf(View other) => Result.Fingerprint(entities.Values).SequenceEqual(other.Result.Fingerprint(other.entities.Values));

        public IEnumerable<Holding> Holdings() =>
            entities.Values.SelectMany(entity => entity.Holdings).OfType<Holding>().Where(holding => holding.Slot != null);

        public void SetColumns(string json)
        {
            if (entities.Count > 0) throw Reader.Invalid("columns: they follow rows");
            Result = new ResultColumns(tables, Json.Parse(json));
            FindSources();
        }

        public void Put(uint handle, ArraySegment<byte> bytes, uint tick)
        {
            var entity = new Entity(tables.Length, lanes.Count) { Tick = tick };
            r.Over(bytes);
            for (int at = 0; at < tables.Length; at++)
            {
                ArraySegment<byte> row = r.Block();
                if (row.Count == 0) continue;
                entity.Rows[at] = row.ToArray();
                Measure(entity, at);
            }
            r.Finish();
            Drop(handle);
            entities[handle] = entity;
            if (!Result.Includes(entity)) return;
            for (int at = 0; at < tables.Length; at++)
            {
                if (entity.Rows[at] == null) continue;
                if (sources[at] is Source source) entity.Holdings[at] = new Holding(source, entity);
                Touch(entity, at);
            }
        }

        public void Patch(uint handle, uint table, ArraySegment<byte> changes)
        {
            if (!entities.TryGetValue(handle, out Entity? entity)) throw Reader.Invalid("handle");
            byte[] row = (table < tables.Length ? entity.Rows[table] : null) ?? throw Reader.Invalid("table in a patch");
            var leaves = tables[table].Leaves;
            r.Over(changes);
            inner.Over(row);
            w.Clear();
            long next = r.IsEmpty ? -1 : (long)r.Number32();
            for (int at = 0; at < leaves.Length; at++)
            {
                ArraySegment<byte> old = leaves[at].Shape.Take(inner);
                w.Raw(at == next ? leaves[at].Shape.Take(r) : old);
                if (at == next) next = r.IsEmpty ? -1 : (long)r.Number32();
            }
            if (next >= 0) throw Reader.Invalid("column in a patch");
            entity.Rows[table] = w.ToArray(row);
            Measure(entity, (int)table);
            Touch(entity, (int)table);
        }

        public void Drop(uint handle)
        {
            if (!entities.Remove(handle, out Entity? entity)) return;
            foreach (Holding? holding in entity.Holdings) holding?.Release();
            (rows, HasChanged) = (null, true);
        }

        public void Emit(ArraySegment<byte> row)
        {
            tables[0].Row.Take(r.Over(row));
            r.Finish();
            if (sources[0] is Source source) (source.Table as IEvents)?.Emit(source, row.ToArray());
        }

        /// <summary>The entity that a datagram of this tick may change, if there is one.</summary>
        public Entity? Reach(uint handle, uint tick)
        {
            if (!entities.TryGetValue(handle, out Entity? entity) || entity.Tick > tick) return null;
            entity.Tick = tick;
            return entity;
        }

        public void SetLane(int lane, ReadOnlySpan<Entity?> targets, int[] steps)
        {
            var (table, leaf, quantum) = lane < lanes.Count ? lanes[lane] : throw Reader.Invalid("lane");
            for (int at = 0; at < targets.Length; at++)
            {
                if (!(targets[at] is Entity entity && entity.Rows[table] is byte[] row)) continue;
                int bits = steps[at];
                // The casts keep each step in single precision, which Mono would not by itself.
                if (quantum != 0) bits = BitConverter.SingleToInt32Bits(bits == int.MinValue ? float.NaN : (float)((float)bits * quantum));
                else if (leaf.Kind == Kind.Bool && bits != 0) bits = 1;
                bool differs = false;
                for (int place = entity.LaneOffsets[lane], end = place + leaf.Width; place < end; place++, bits >>= 8)
                {
                    differs |= row[place] != (byte)bits;
                    row[place] = (byte)bits;
                }
                if (differs) Touch(entity, table);
            }
        }

        private void Touch(Entity entity, int table)
        {
            entity.Holdings[table]?.Set(entity.Rows[table]!);
            (rows, HasChanged) = (null, true);
        }

        /// <summary>Checks a row, and notes where its lanes are.</summary>
        private void Measure(Entity entity, int table)
        {
            inner.Over(entity.Rows[table]!);
            int lane = firstLanes[table];
            foreach (var (leaf, quantum) in tables[table].Leaves)
            {
                if (quantum != null) entity.LaneOffsets[lane++] = inner.Position;
                leaf.Take(inner);
            }
            inner.Finish();
        }

        private void FindSources()
        {
            Misfit = null;
            Array.Clear(sources, 0, sources.Length);
            foreach (var (at, _) in Result.Parts)
            {
                try
                {
                    if (!tables[at].IsComputed && cache.Find(tables[at]) is Table table) sources[at] = new Source(table, tables[at]);
                }
                catch (InvalidDataException error)
                {
                    Misfit = $"the table `{tables[at].Name}` does not fit the generated code: {error.Message}";
                }
            }
        }
    }
}
