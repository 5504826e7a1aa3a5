using System.Collections.Generic;
using Awkward;
using Worldkeep.Wire;
using static Worldkeep.Tests.Program;

namespace Worldkeep.Tests
{
    /// <summary>What the operator tells players, and what a later server may add to the protocol.</summary>
    internal static class AnnouncementTests
    {
        public static void AnAnnouncementGivesTheTimeThatIsLeftAtThePoll()
        {
            var rig = new Rig();
            List<string> heard = Listen(rig);
            rig.Hear("12 04 026869 00  12 02 00 01  12 06 00 8080808010");
            rig.Queue("12 03 00 e907  12 02 00 65", MessageClass.Reliable);
            rig.Now += 400_000;
            rig.World.Poll();
            Equal(string.Join(", ", heard), "hi/, /0 s, /4294967.295 s, /0.6 s, /0 s");
        }

        public static void KindsAndFieldsOfALaterServerAreSkipped()
        {
            var rig = new Rig(isWelcomed: false);
            List<string> heard = Listen(rig);
            rig.Hear($"13 00 {Rig.Welcome}");
            rig.World.Subscribe(rig.Db.Position);
            string table = WorldWire.Tables[1].Replace("\"kind\":", "\"later\":{\"a\":[1]},\"kind\":").Replace("\"latest\":", "\"later\":1,\"latest\":");
            Check(table != WorldWire.Tables[1], "no key was added");
            string put = Rig.Put(0, new Position(1, "a", new Point(0, 3), 0));
            rig.Hear($"{Rig.Open(0, table)}  ff {Rig.Block(new string('1', 600))}  12 06 026869 00 aabb  {put} 0d");
            Equal((rig.World.Status, rig.Db.Position.Count, string.Join(", ", heard), rig.Log()), (ClientStatus.Connected, 1, "hi/", ""));
        }

        private static List<string> Listen(Rig rig)
        {
            var heard = new List<string>();
            rig.World.Announced += it => heard.Add($"{it.Text}/{it.RestartIn}");
            return heard;
        }
    }
}
