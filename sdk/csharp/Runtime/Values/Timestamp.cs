#nullable enable
using System;
using System.Globalization;

namespace Worldkeep
{
    /// <summary>A moment. It has a wider range than <see cref="DateTimeOffset"/>.</summary>
    public readonly struct Timestamp : IEquatable<Timestamp>, IComparable<Timestamp>
    {
        /// <summary>The moment this long after the Unix epoch.</summary>
        public Timestamp(long microseconds) => Microseconds = microseconds;

        /// <summary>The time since the Unix epoch.</summary>
        public long Microseconds { get; }

        /// <summary>The same moment, rounded to a microsecond.</summary>
        public static Timestamp From(DateTimeOffset time) => new Timestamp((time - DateTimeOffset.UnixEpoch).Ticks / 10);

        /// <summary>The same moment. Throws outside the years 1 to 9999.</summary>
        public DateTimeOffset ToDateTimeOffset() => DateTimeOffset.UnixEpoch.AddTicks(checked(Microseconds * 10));

        /// <summary>The moment in RFC 3339, or its microseconds outside the years 1 to 9999.</summary>
        public override string ToString() => this >= From(DateTimeOffset.MinValue) && this <= From(DateTimeOffset.MaxValue)
            ? ToDateTimeOffset().ToString("yyyy-MM-dd'T'HH:mm:ss.ffffff'Z'", CultureInfo.InvariantCulture)
            : Microseconds.ToString(CultureInfo.InvariantCulture);

#pragma warning disable CS1591 // These act on the microseconds.
        public int CompareTo(Timestamp other) => Microseconds.CompareTo(other.Microseconds);
        public bool Equals(Timestamp other) => Microseconds == other.Microseconds;
        public override bool Equals(object? obj) => obj is Timestamp other && Equals(other);
        public override int GetHashCode() => Microseconds.GetHashCode();
        public static bool operator ==(Timestamp a, Timestamp b) => a.Equals(b);
        public static bool operator !=(Timestamp a, Timestamp b) => !a.Equals(b);
        public static bool operator <(Timestamp a, Timestamp b) => a.CompareTo(b) < 0;
        public static bool operator >(Timestamp a, Timestamp b) => b < a;
        public static bool operator <=(Timestamp a, Timestamp b) => !(b < a);
        public static bool operator >=(Timestamp a, Timestamp b) => !(a < b);
        public static Timestamp operator +(Timestamp a, Duration b) => new Timestamp(checked(a.Microseconds + b.Microseconds));
        public static Timestamp operator -(Timestamp a, Duration b) => new Timestamp(checked(a.Microseconds - b.Microseconds));
        public static Duration operator -(Timestamp a, Timestamp b) => new Duration(checked(a.Microseconds - b.Microseconds));
#pragma warning restore CS1591
    }
}
