#nullable enable
using System;

namespace Worldkeep
{
    /// <summary>
    /// Which tick would be arriving now on a link with no jitter. It follows the earliest recent arrivals,
    /// and changes its pace slightly rather than jump.
    /// </summary>
    internal sealed class TickClock
    {
        private const double WindowMicroseconds = 2e6;
        private const double SlewMax = 0.05;
        private const double JumpTicks = 10;

        private double tickMicroseconds = 1;
        private double windowStart;
        private double leadInWindow;
        private double leadInWindowBefore;
        private double? lead;
        private double local;

        /// <summary>Changes with each connection, because a restarted server counts its ticks afresh.</summary>
        public int Epoch { get; private set; }

        /// <summary>The tick at the last <see cref="Advance"/>, so that one frame shows one moment.</summary>
        public double Now => local + lead ?? 0;

        private double Target => Math.Max(leadInWindow, leadInWindowBefore);

        public void Restart(uint tickMs)
        {
            Epoch++;
            (tickMicroseconds, lead) = (Math.Max(tickMs, 1) * 1000.0, null);
        }

        public void Observe(uint tick, long arrived)
        {
            double seen = tick - arrived / tickMicroseconds;
            if (lead == null || arrived - windowStart > WindowMicroseconds)
            {
                bool isRecent = lead != null && arrived - windowStart < 2 * WindowMicroseconds;
                (leadInWindowBefore, leadInWindow, windowStart) = (isRecent ? leadInWindow : seen, seen, arrived);
            }
            leadInWindow = Math.Max(leadInWindow, seen);
            if (lead == null) (lead, local) = (seen, arrived / tickMicroseconds);
        }

        public void Advance(long now)
        {
            double step = Math.Max(0, now / tickMicroseconds - local) * SlewMax;
            local = now / tickMicroseconds;
            if (lead is double old) lead = Math.Abs(Target - old) > JumpTicks ? Target : Math.Clamp(Target, old - step, old + step);
        }
    }
}
