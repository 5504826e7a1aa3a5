#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Text;

namespace Worldkeep.Wire
{
    /// <summary>
    /// The JSON in which tables are described. .NET Standard has no parser, so this is a small one.
    /// Bad text, or a value of an unexpected kind, throws <see cref="InvalidDataException"/>.
    /// </summary>
    internal readonly struct Json
    {
        private readonly object? value;

        private Json(object? value) => this.value = value;

        public bool IsNull => value == null;
        public bool IsText => value is string;
        public string Text => value as string ?? throw Bad();
        public bool Flag => value as bool? ?? throw Bad();
        public double Number => value as double? ?? throw Bad();
        public List<Json> Items => value == null ? new List<Json>() : value as List<Json> ?? throw Bad();

        /// <summary>A member of an object. One that is absent reads as null.</summary>
        public Json this[string key] =>
            (value as Dictionary<string, Json> ?? throw Bad()).TryGetValue(key, out Json member) ? member : default;

        public static Json Parse(string text)
        {
            var parser = new Parser(text);
            Json json = parser.Value(0);
            return parser.IsDone ? json : throw Bad();
        }

        public int PositionBelow(int count) => Number >= 0 && Number < count ? (int)Number : throw Bad();

        public T[] Map<T>(Func<Json, T> read) => Items.Select(read).ToArray();

        private static InvalidDataException Bad() => Reader.Invalid("JSON");

        private sealed class Parser
        {
            private readonly string text;
            private int at;

            public Parser(string text) => this.text = text;

            public bool IsDone
            {
                get
                {
                    while (at < text.Length && char.IsWhiteSpace(text[at])) at++;
                    return at == text.Length;
                }
            }

            public Json Value(int depth)
            {
                if (depth > Limits.JsonDepthMax) throw Bad();
                if (Eat("null")) return default;
                if (Eat("true")) return new Json(true);
                if (Eat("false")) return new Json(false);
                if (Eat("\"")) return new Json(RestOfText());
                if (Eat("["))
                {
                    var items = new List<Json>();
                    while (HasMore("]", items.Count)) items.Add(Value(depth + 1));
                    return new Json(items);
                }
                if (!Eat("{")) return new Json(Number());
                var members = new Dictionary<string, Json>();
                while (HasMore("}", members.Count))
                {
                    string key = Eat("\"") ? RestOfText() : throw Bad();
                    members[key] = Eat(":") ? Value(depth + 1) : throw Bad();
                }
                return new Json(members);
            }

            private bool HasMore(string close, int count) => !Eat(close) && (count == 0 || Eat(",") ? true : throw Bad());

            private bool Eat(string token)
            {
                bool isNext = !IsDone && string.CompareOrdinal(text, at, token, 0, token.Length) == 0;
                if (isNext) at += token.Length;
                return isNext;
            }

            private char Next() => at < text.Length ? text[at++] : throw Bad();

            private double Number()
            {
                int start = at;
                while (at < text.Length && "+-.0123456789eE".Contains(text[at])) at++;
                ReadOnlySpan<char> digits = text.AsSpan(start, at - start);
                return double.TryParse(digits, NumberStyles.Float, CultureInfo.InvariantCulture, out double number)
                    ? number
                    : throw Bad();
            }

            private string RestOfText()
            {
                var read = new StringBuilder();
                for (char next = Next(); next != '"'; next = Next()) read.Append(next == '\\' ? Escaped() : next);
                return read.ToString();
            }

            private char Escaped()
            {
                char kind = Next();
                int simple = "\"\\/bfnrt".IndexOf(kind);
                if (simple >= 0) return "\"\\/\b\f\n\r\t"[simple];
                string hex = kind == 'u' ? new string(new[] { Next(), Next(), Next(), Next() }) : "";
                return ushort.TryParse(hex, NumberStyles.AllowHexSpecifier, null, out ushort unit) ? (char)unit : throw Bad();
            }
        }
    }
}
