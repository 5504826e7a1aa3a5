#nullable enable
using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>
    /// A vector or a byte string: read-only, and equal to any other with the same items.
    /// An array or a list converts to it, and its default is empty.
    /// </summary>
    public readonly struct Items<T> : IReadOnlyList<T>, IEquatable<Items<T>>
    {
        private readonly T[]? items;

        /// <summary>Wraps an array, without copying it.</summary>
        public Items(T[] items) => this.items = items;

        /// <summary>The items, without copying them.</summary>
        public ReadOnlySpan<T> AsSpan() => All;

        /// <summary>Goes through the items, and allocates nothing.</summary>
        public ArraySegment<T>.Enumerator GetEnumerator() => new ArraySegment<T>(All).GetEnumerator();

#pragma warning disable CS1591 // These are as for any list.
        public int Count => All.Length;
        public T this[int index] => All[index];
        public bool Equals(Items<T> other) => Enumerable.SequenceEqual(All, other.All);
        public override bool Equals(object? obj) => obj is Items<T> other && Equals(other);
        public override int GetHashCode() => All.Aggregate(0, HashCode.Combine);
        public override string ToString() => $"[{string.Join(", ", All.Select(item => Values.Text(item)))}]";
        public static bool operator ==(Items<T> a, Items<T> b) => a.Equals(b);
        public static bool operator !=(Items<T> a, Items<T> b) => !a.Equals(b);
        public static implicit operator Items<T>(T[] items) => new Items<T>(items);
        public static implicit operator Items<T>(List<T> items) => new Items<T>(items.ToArray());
#pragma warning restore CS1591

        IEnumerator<T> IEnumerable<T>.GetEnumerator() => GetEnumerator();
        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

        private T[] All => items ?? Array.Empty<T>();
    }
}
