#nullable enable
using System.Linq;

namespace Worldkeep.Wire
{
    /// <summary>A table as the server or the generated code describes it.</summary>
    internal sealed class Definition
    {
        public Definition(Json json)
        {
            Name = json["name"].Text;
            FormerName = Former(json);
            IsEvent = json["kind"].IsText && json["kind"].Text == "event";
            Row = Shape.OfFields(Name, json["columns"]);
            if (Row.Parts.Length == 0) throw Reader.Invalid("table: it has no columns");
            FormerColumns = json["columns"].Map(Former);
            Quanta = json["columns"].Map(column => Quantum(column["latest"]));
            Indexes = json["indexes"].Map(index =>
                (index["kind"].Text, index["columns"].Map(column => column.PositionBelow(Row.Parts.Length))));
            Leaves = Row.Parts.SelectMany((column, at) => column.Shape.Leaves().Select(leaf => (leaf, Quanta[at]))).ToArray();
        }

        public string Name { get; }
        public string? FormerName { get; }
        public bool IsEvent { get; }
        public Shape Row { get; }
        public string?[] FormerColumns { get; }

        /// <summary>For each column: null unless it is latest-class, and then its quantum or 0.</summary>
        public float?[] Quanta { get; }
        public (Shape Shape, float? Quantum)[] Leaves { get; }
        public (string Kind, int[] Columns)[] Indexes { get; }

        /// <summary>Whether the server made it up for a SELECT. A world may have its own <c>result</c>.</summary>
        public bool IsComputed => Name == "result" && Indexes.Length == 0 && Row.Parts[0].Name == "c0";

        private static string? Former(Json json) => json["renamed_from"].IsNull ? null : json["renamed_from"].Text;

        private static float? Quantum(Json latest) =>
            latest.IsNull ? (float?)null : latest["quantum"].IsNull ? 0 : (float)latest["quantum"].Number;
    }
}
