#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>How a view's entities read as the flat, ordered rows of a query.</summary>
    internal sealed class ResultColumns
    {
        private readonly Reader r = new Reader();
        private readonly Writer w = new Writer();
        private readonly Definition[] tables;
        private readonly int[] integers = Array.Empty<int>();
        private readonly int? order;

        /// <summary>Every column of a table or an area, or those that a <c>columns</c> notice gives.</summary>
        public ResultColumns(Definition[] tables, Json? notice = null)
        {
            this.tables = tables;
            Parts = notice?["parts"].Map(part => part.Items.Count == 2
                ? (part.Items[0].PositionBelow(tables.Length), part.Items[1].Flag)
                : throw Reader.Invalid("columns"))
                ?? tables.Select((_, at) => (at, at > 0)).ToArray();
            if (Parts.Length > tables.Length) throw Reader.Invalid("columns");
            Names = Parts.SelectMany(part => tables[part.Table].Row.Parts).Select(column => column.Name).ToArray();
            if (!(notice is Json json)) return;
            Names = json["names"].Items.Count == Names.Length ? json["names"].Map(name => name.Text) : throw Reader.Invalid("columns");
            integers = json["integers"].Map(at => at.PositionBelow(Names.Length));
            if (json["order"].IsNull) return;
            order = json["order"].PositionBelow(tables.Length);
            if (tables[order.Value].Leaves[0].Shape.Kind != Kind.Bytes) throw Reader.Invalid("order");
        }

        public string[] Names { get; }
        public (int Table, bool IsOptional)[] Parts { get; }

        /// <summary>Whether an entity has a row in every inner-joined table.</summary>
        public bool Includes(Entity entity)
        {
            foreach (var (table, isOptional) in Parts)
            {
                if (!isOptional && entity.Rows[table] == null) return false;
            }
            return true;
        }

        public ResultRow[] RowsOf(IEnumerable<Entity> entities) => InOrder(entities).Select(entity => RowOf(entity.Rows)).ToArray();

        public ResultRow OfEvent(ArraySegment<byte> row)
        {
            var rows = new byte[tables.Length][];
            rows[0] = row.ToArray();
            return RowOf(rows);
        }

        /// <summary>Keys that are equal for two views exactly if their results are.</summary>
        public IEnumerable<ByteKey> Fingerprint(IEnumerable<Entity> entities) =>
            InOrder(entities).Select(entity => new ByteKey(Content(entity)));

        /// <summary>Ties go by content, since handles change with each connection.</summary>
        private IEnumerable<Entity> InOrder(IEnumerable<Entity> entities) =>
            entities.Where(Includes).OrderBy(Rank, ByteOrder.Instance).ThenBy(Content, ByteOrder.Instance);

        private byte[] Rank(Entity entity) =>
            order is int at && entity.Rows[at] is byte[] row ? r.Over(row).Block().ToArray() : Array.Empty<byte>();

        private byte[] Content(Entity entity)
        {
            w.Clear();
            foreach (var (table, _) in Parts) w.Block(entity.Rows[table]);
            return w.ToArray();
        }

        private ResultRow RowOf(byte[]?[] rows)
        {
            var values = new object?[Names.Length];
            int next = 0;
            foreach (var (table, _) in Parts)
            {
                if (rows[table] is byte[] row) r.Over(row);
                foreach (var (_, column) in tables[table].Row.Parts) values[next++] = rows[table] == null ? null : column.Box(r);
            }
            foreach (int at in integers)
            {
                if (values[at] is BigInteger big && big >= long.MinValue && big <= long.MaxValue) values[at] = (long)big;
            }
            return new ResultRow(Names, values);
        }
    }
}
