#nullable enable
using System;

namespace Worldkeep
{
    /// <summary>A signed span of time. It has a wider range than <see cref="TimeSpan"/>.</summary>
    public readonly struct Duration : IEquatable<Duration>
    {
        /// <summary>A span of this length.</summary>
        public Duration(long microseconds) => Microseconds = microseconds;

        /// <summary>The length in microseconds.</summary>
        public long Microseconds { get; }

        /// <summary>The length in seconds.</summary>
        public double Seconds => Microseconds / 1e6;

        /// <summary>The same span, rounded to a microsecond.</summary>
        public static Duration From(TimeSpan span) => new Duration(span.Ticks / 10);

        /// <summary>The same span. Throws past 29,000 years.</summary>
        public TimeSpan ToTimeSpan() => new TimeSpan(checked(Microseconds * 10));

        /// <summary>The length, as in <c>1.5 s</c>.</summary>
        public override string ToString() => FormattableString.Invariant($"{Seconds} s");

#pragma warning disable CS1591 // Equality is by value.
        public bool Equals(Duration other) => Microseconds == other.Microseconds;
        public override bool Equals(object? obj) => obj is Duration other && Equals(other);
        public override int GetHashCode() => Microseconds.GetHashCode();
        public static bool operator ==(Duration a, Duration b) => a.Equals(b);
        public static bool operator !=(Duration a, Duration b) => !a.Equals(b);
#pragma warning restore CS1591
    }
}
