#nullable enable
using System;
using System.Buffers.Binary;
using System.Collections.Generic;
using System.Linq;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>
    /// A generated table's latest-class columns. Rows that differ only there share their strings and vectors,
    /// so that moving and interpolating allocate nothing.
    /// </summary>
    internal sealed class Motion
    {
        private readonly Reader one = new Reader();
        private readonly Reader other = new Reader();
        private readonly Definition table;
        private readonly Projection latest;

        /// <summary>Where each float is among the latest-class values.</summary>
        private readonly List<int> offsets = new List<int>();
        private readonly float[] floats;

        public Motion(Definition table)
        {
            this.table = table;
            latest = new Projection(table.Row, Enumerable.Range(0, table.Quanta.Length).Where(at => table.Quanta[at] != null).ToArray());
            int offset = 0;
            foreach (var (leaf, _) in table.Leaves.Where(leaf => leaf.Quantum != null))
            {
                if (leaf.Kind == Kind.Float) offsets.Add(offset);
                offset += leaf.Width;
            }
            floats = new float[offsets.Count];
        }

        public bool IsAllThatDiffers(byte[] a, byte[] b)
        {
            one.Over(a);
            other.Over(b);
            for (int at = 0; at < table.Quanta.Length; at++)
            {
                Shape column = table.Row.Parts[at].Shape;
                if (!column.Take(one).AsSpan().SequenceEqual(column.Take(other)) && table.Quanta[at] == null) return false;
            }
            return true;
        }

        /// <summary>A reader of a row's latest-class values.</summary>
        public Reader Current(byte[] row) => one.Over(latest.Of(row));

        /// <summary>The same, with the floats as they were a moment ago.</summary>
        public Reader Smoothed(byte[] row, Trail trail, TickClock clock)
        {
            ArraySegment<byte> values = LoadFloats(row);
            trail.Read(clock, floats);
            for (int at = 0; at < floats.Length; at++)
            {
                BinaryPrimitives.WriteInt32LittleEndian(values.AsSpan(offsets[at]), BitConverter.SingleToInt32Bits(floats[at]));
            }
            return one.Over(values);
        }

        /// <summary>Adds a row's floats to its trail, and returns that.</summary>
        public Trail? Record(byte[] row, Trail? trail, Cache cache)
        {
            if (floats.Length == 0) return null;
            LoadFloats(row);
            (trail ??= new Trail(floats.Length)).Add(cache.Ticks, cache.Tick, floats);
            return trail;
        }

        private ArraySegment<byte> LoadFloats(byte[] row)
        {
            ArraySegment<byte> values = latest.Of(row);
            for (int at = 0; at < floats.Length; at++) floats[at] = one.Over(values.Slice(offsets[at])).F32();
            return values;
        }
    }
}
