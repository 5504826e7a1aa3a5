#nullable enable
using System;
using System.Linq;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>What to subscribe to.</summary>
    public sealed class Query
    {
        private Query(Writer w, string? fault)
        {
            Bytes = w.ToArray();
            Fault = Bytes.Length > Limits.QueryBytesMax ? "the query is longer than 16 KiB" : fault;
        }

        internal byte[] Bytes { get; }

        /// <summary>Why it cannot be sent: the server would close the connection.</summary>
        internal string? Fault { get; }

        /// <summary>Every row of a table, or every event of an event table.</summary>
        public static Query Table(Table table) => new Query(Begin(1, table.Name), null);

        /// <summary>The entities of a grid table near a focus, and their rows in the component tables.</summary>
        /// <param name="grid">A table with a grid.</param>
        /// <param name="focus">The centre.</param>
        /// <param name="enterRadius">An entity this near comes in.</param>
        /// <param name="leaveRadius">It stays until it is this far.</param>
        /// <param name="components">Tables with the same primary key as the grid's.</param>
        public static Query Area(Table grid, Focus focus, float enterRadius, float leaveRadius, params Table[] components)
        {
            Writer w = Begin(2, grid.Name);
            w.List<Table>(components, (w, table) => w.Text(table.Name));
            w.F32(enterRadius);
            w.F32(leaveRadius);
            w.Raw(focus.Bytes);
            return new Query(w, components.Length >= Limits.AreaTablesMax ? "the area has more than 64 tables" : null);
        }

        /// <summary>A SELECT, with a value for each of <c>$1</c>, <c>$2</c> and so on. Values travel apart from the text.</summary>
        public static Query Sql(string text, params object[] parameters)
        {
            Writer w = Begin(3, text);
            w.List<string>(parameters.Select(Parameter).ToArray(), (w, parameter) => w.Text(parameter));
            return new Query(w, parameters.Length > Limits.QueryParametersMax ? "the query has more than 256 parameters" : null);
        }

        internal static Writer Begin(byte kind, string? name = null)
        {
            var w = new Writer();
            w.U8(kind);
            if (name != null) w.Text(name);
            return w;
        }

        private static string Parameter(object value) => value switch
        {
            null => throw new ArgumentNullException(nameof(value), "a parameter cannot be null; write IS NULL"),
            bool flag => flag ? "true" : "false",
            float number => FormattableString.Invariant($"{number:G9}"),
            double number => FormattableString.Invariant($"{number:G17}"),
            DateTimeOffset time => Timestamp.From(time).ToString(),
            Duration span => FormattableString.Invariant($"{span.Microseconds} microseconds"),
            TimeSpan span => Parameter(Duration.From(span)),
            Items<byte> bytes => Parameter(bytes.ToArray()),
            byte[] bytes => "\\x" + BitConverter.ToString(bytes).Replace("-", ""),
            _ => Values.Text(value),
        };
    }

    /// <summary>The centre of an area. A grid table's <c>FocusOn</c> gives one that follows a row.</summary>
    public sealed class Focus
    {
        internal Focus(Writer w) => Bytes = w.ToArray();

        internal byte[] Bytes { get; }

        /// <summary>A fixed place.</summary>
        public static Focus Point(float x, float y, ulong space = 0)
        {
            Writer w = Query.Begin(1);
            w.U64(space);
            w.F32(x);
            w.F32(y);
            return new Focus(w);
        }

        /// <summary>The entity whose row in <paramref name="table"/> has this player's identity in a unique column.</summary>
        public static Focus Sender(Table table, string column)
        {
            Writer w = Query.Begin(3, table.Name);
            w.Text(column);
            return new Focus(w);
        }
    }
}
