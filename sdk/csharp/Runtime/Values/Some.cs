#nullable enable
using System;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>
    /// The present case of an option that holds another, since C# has no <c>T??</c>.
    /// <c>Option&lt;Option&lt;u8&gt;&gt;</c> is <c>Some&lt;byte?&gt;?</c>.
    /// </summary>
    public readonly struct Some<T> : IEquatable<Some<T>>
    {
        /// <summary>Wraps the inner option.</summary>
        public Some(T value) => Value = value;

        /// <summary>The inner option.</summary>
        public T Value { get; }

#pragma warning disable CS1591 // Equality is by value.
        public bool Equals(Some<T> other) => Values.Same(Value, other.Value);
        public override bool Equals(object? obj) => obj is Some<T> other && Equals(other);
        public override int GetHashCode() => HashCode.Combine(Value);
        public override string ToString() => $"Some({Values.Text(Value)})";
        public static bool operator ==(Some<T> a, Some<T> b) => a.Equals(b);
        public static bool operator !=(Some<T> a, Some<T> b) => !a.Equals(b);
#pragma warning restore CS1591
    }
}
