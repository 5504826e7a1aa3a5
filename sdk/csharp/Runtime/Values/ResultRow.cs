#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Numerics;

namespace Worldkeep
{
    /// <summary>
    /// A row of a SELECT. Scalars have the types that generated rows give them, a computed integer is a
    /// <see cref="long"/> if it fits, and NULL is null. A vector is an <see cref="Items{T}"/> of objects, and a
    /// struct a dictionary. An enum is its variant's name, or a dictionary from that name to its fields.
    /// </summary>
    public sealed class ResultRow
    {
        private readonly string[] columns;

        internal ResultRow(string[] columns, object?[] values) => (this.columns, Values) = (columns, values);

        /// <summary>A value for each of <see cref="Subscription.Columns"/>.</summary>
        public Items<object?> Values { get; }

        /// <summary>The first column of this name. A number may be read as any type that holds it.</summary>
        public T Get<T>(string column)
        {
            int at = Array.IndexOf(columns, column);
            return at >= 0 ? Get<T>(at) : throw new KeyNotFoundException($"the result has no column `{column}`");
        }

        /// <summary>The column at this position. A number may be read as any type that holds it.</summary>
        public T Get<T>(int column)
        {
            object? value = Values[column];
            if (value is T exact) return exact;
            if (value == null && default(T) == null) return default!;
            Type wanted = Nullable.GetUnderlyingType(typeof(T)) ?? typeof(T);
            bool toFloat = wanted == typeof(double) || wanted == typeof(float);
            bool toInteger = wanted == typeof(BigInteger) || IsInteger(wanted);
            try
            {
                if (toFloat && value is BigInteger huge) return (T)As((double)huge, wanted);
                if (toFloat && (value is float || value is double)) return (T)As(value, wanted);
                if (value is BigInteger || (value != null && IsInteger(value.GetType())))
                {
                    decimal whole = value is BigInteger big ? (decimal)big : (decimal)As(value, typeof(decimal));
                    if (wanted == typeof(BigInteger)) return (T)(object)new BigInteger(whole);
                    if (toFloat || toInteger) return (T)As(whole, wanted);
                }
            }
            catch (OverflowException)
            {
                // Reported below, with the column.
            }
            throw new InvalidCastException($"`{columns[column]}`: {Wire.Values.Text(value)} does not fit {wanted.Name}");
        }

        /// <summary>The values, in brackets.</summary>
        public override string ToString() => Values.ToString();

        private static bool IsInteger(Type type) =>
            !type.IsEnum && Type.GetTypeCode(type) >= TypeCode.SByte && Type.GetTypeCode(type) <= TypeCode.UInt64;

        private static object As(object number, Type type) => Convert.ChangeType(number, type, CultureInfo.InvariantCulture);
    }
}
