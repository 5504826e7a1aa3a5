#nullable enable
using System;

namespace Worldkeep
{
    /// <summary>The server's time, from the quickest of the last round trips. All times are microseconds.</summary>
    internal sealed class ServerClock
    {
        private readonly (long RoundTrip, long Offset)[] samples = new (long, long)[Limits.RoundTripsKept];
        private long count;
        private long? offset;
        private long shown;

        public long RoundTrip { get; private set; }

        /// <summary>The last time that the server itself has told.</summary>
        public long Told { get; private set; }

        public void Welcome(long time, long arrived)
        {
            Told = time;
            if (count == 0) offset = time - arrived;
        }

        public void Pong(long sent, long time, long arrived)
        {
            Told = time;
            if (sent < 0 || sent > arrived) return;
            samples[count++ % samples.Length] = (arrived - sent, time - (sent + arrived) / 2);
            var best = samples[0];
            for (int at = 1; at < Math.Min(count, samples.Length); at++)
            {
                if (samples[at].RoundTrip < best.RoundTrip) best = samples[at];
            }
            (RoundTrip, offset) = best;
        }

        /// <summary>It never goes back, and is 0 before the first welcome.</summary>
        public long At(long now) => shown = Math.Max(shown, now + offset ?? 0);
    }
}
