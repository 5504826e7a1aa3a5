#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;

namespace Worldkeep.Wire
{
    /// <summary>Compares and prints values, for generated code.</summary>
    public static class Values
    {
        /// <summary>Whether two values have the same content.</summary>
        public static bool Same<T>(T a, T b) => EqualityComparer<T>.Default.Equals(a, b);

        /// <summary>Text such as <c>Point { X = 1, Y = 2 }</c>.</summary>
        public static string Show(string type, params (string Name, object? Value)[] members) => members.Length == 0
            ? type
            : $"{type} {{ {string.Join(", ", members.Select(member => $"{member.Name} = {Text(member.Value)}"))} }}";

        internal static string Text(object? value) =>
            value == null ? "null" : Convert.ToString(value, CultureInfo.InvariantCulture) ?? "";
    }
}
