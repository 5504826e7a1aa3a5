#nullable enable
using System;

namespace Worldkeep
{
    /// <summary>One row's recent latest-class floats, by tick, and the moment among them that is being shown.</summary>
    internal sealed class Trail
    {
        /// <summary>Enough for the longest delay when updates come on every tick.</summary>
        private const int Kept = Limits.UpdateGapTicksMax + 4;

        /// <summary>A row that comes nearer makes up its delay by moving this much faster.</summary>
        private const double CatchUp = 0.25;

        private readonly uint[] ticks = new uint[Kept];
        private readonly float[] values;
        private readonly int width;
        private int newest;
        private int count;
        private uint interval = 1;
        private double delay;
        private double shown;

        public Trail(int width) => (this.width, values) = (width, new float[Kept * width]);

        public int Epoch { get; private set; }

        public void Add(TickClock clock, uint tick, ReadOnlySpan<float> sample)
        {
            if (count == 0 || Epoch != clock.Epoch)
            {
                (Epoch, count, delay, shown) = (clock.Epoch, 1, 0, 0);
                ticks[newest] = tick;
            }
            else if (tick > ticks[newest])
            {
                uint gap = tick - ticks[newest];
                delay = DelayAt(tick);
                // After a rest, the move began one interval ago, and not when the last one ended.
                if (gap > Limits.UpdateGapTicksMax) Push(tick - interval);
                else interval = gap;
                Push(tick);
            }
            sample.CopyTo(Sample(newest));
        }

        /// <summary>Leaves <paramref name="result"/> as it is if the trail is from an earlier connection.</summary>
        public void Read(TickClock clock, Span<float> result)
        {
            if (Epoch != clock.Epoch) return;
            shown = Math.Max(shown, Math.Min(clock.Now - DelayAt(clock.Now), ticks[newest]));
            int after = newest, before = newest;
            for (int left = count - 1; left > 0 && ticks[before] > shown; left--)
            {
                (after, before) = (before, (before + Kept - 1) % Kept);
            }
            double part = before == after ? 0 : Math.Max(0, shown - ticks[before]) / (ticks[after] - ticks[before]);
            for (int at = 0; at < width; at++)
            {
                float from = values[before * width + at], to = values[after * width + at];
                result[at] = float.IsFinite(from) && float.IsFinite(to) ? (float)(from + ((double)to - from) * part) : from;
            }
        }

        private double DelayAt(double tick) => Math.Max(interval + 1, delay - CatchUp * Math.Max(0, tick - ticks[newest]));

        private Span<float> Sample(int at) => values.AsSpan(at * width, width);

        /// <summary>Adds a copy of the newest sample.</summary>
        private void Push(uint tick)
        {
            int next = (newest + 1) % Kept;
            Sample(newest).CopyTo(Sample(next));
            (newest, ticks[next], count) = (next, tick, Math.Min(count + 1, Kept));
        }
    }
}
