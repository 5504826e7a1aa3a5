using System;
using System.Linq;
using Awkward;
using Worldkeep.Wire;
using static Worldkeep.Tests.Program;
using static Worldkeep.Tests.Rig;

namespace Worldkeep.Tests
{
    /// <summary>The clock and interpolation, in virtual time with a tick of 50 ms.</summary>
    internal static class MotionTests
    {
        public static void JitterDoesNotShowAndTheDelayFollowsTheRowsPace()
        {
            foreach (var (seed, pace) in Enumerable.Range(0, 30).Select(seed => (seed, Math.Max(1, 4 * (seed % 3)))))
            {
                var (rig, random) = (Area(1), new Random(seed));
                float last = 0;
                // The row is at x = tick, and each update is up to 40 ms late.
                for (int ms = 10, tick = pace, due = 50 * pace; ms < 20_000; ms += 10)
                {
                    rig.Now = ms * 1000L;
                    if (ms >= due)
                    {
                        rig.Queue(Move(tick, tick, 4 * tick, 0), MessageClass.Unreliable);
                        tick += pace;
                        due = 50 * tick + random.Next(40);
                    }
                    rig.World.Poll();
                    float x = rig.Db.Position.Interpolated.Single().At.X;
                    string where = $"seed {seed} at {ms} ms: {last} and then {x}";
                    Check(x >= last && x <= rig.Db.Position.Single().At.X, where);
                    Check(ms < 2000 || (Math.Abs(x - last - 0.2) < 0.011 && Math.Abs(ms / 50.0 - x - pace - 1) < 0.81), where);
                    last = x;
                }
            }
        }

        public static void AMoveAfterARestTakesOneTick()
        {
            Rig rig = Area(1);
            rig.Now = 5_000_000;
            rig.Hear(Move(1, 100, 16, 0), MessageClass.Unreliable);
            var path = Enumerable.Range(0, 6).Select(_ =>
            {
                rig.Now += 25_000;
                rig.World.Poll();
                return rig.Db.Position.Interpolate(rig.Db.Position.Single()).At.X;
            });
            Equal(string.Join(" ", path), "0 0 2 4 4 4");
        }

        public static void AThousandMovingRowsMakeNoGarbage()
        {
            Rig rig = Area(1000);
            var (updates, sum, allocated) = (0, 0f, 0L);
            rig.Records = false;
            rig.Db.Position.Updated += (_, _) => updates++;
            for (int tick = 1; tick <= 30; tick++)
            {
                rig.Now = tick * 50_000L;
                rig.Queue(Move(tick, tick, tick, Enumerable.Range(0, 1000).ToArray()), MessageClass.Unreliable);
                long before = GC.GetAllocatedBytesForCurrentThread();
                rig.World.Poll();
                foreach (Position row in rig.Db.Position.Interpolated) sum += row.At.X + rig.Db.Position.FindById(row.Id)!.Value.At.X;
                if (tick > 5) allocated += GC.GetAllocatedBytesForCurrentThread() - before;
            }
            Equal((updates, sum > 0, allocated), (30_000, true, 0));
        }

        public static void TheClockTrustsTheQuickestRoundTripAndNeverGoesBack()
        {
            var clock = new ServerClock();
            clock.Pong(0, 5400, 500);
            long ahead = clock.At(500);
            clock.Pong(500, 5510, 520);
            Equal((ahead, clock.At(520)), (5650, 5650));
            clock.Pong(600, 5990, 1000);
            Equal((clock.At(1000), clock.RoundTrip), (6000, 20));
        }

        private static Rig Area(int rows)
        {
            var rig = new Rig();
            rig.World.Subscribe(rig.Db.Position);
            var puts = Enumerable.Range(0, rows).Select(id => Put(id, new Position((uint)id, "label", default, 0)));
            rig.Hear($"04 00 00 {Open(0, WorldWire.Tables[1])} {string.Concat(puts)} 0d");
            return rig;
        }
    }
}
