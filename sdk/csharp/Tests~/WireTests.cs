using System;
using System.IO;
using System.Linq;
using System.Numerics;
using Awkward;
using Worldkeep.Wire;
using static Worldkeep.Tests.Program;
using static Worldkeep.Tests.Rig;

namespace Worldkeep.Tests
{
    /// <summary>The bytes of docs/protocol.md, and bytes that are not.</summary>
    internal static class WireTests
    {
        private static readonly Every Sample = new Every(
            true, 1, 2, 3, 4, (BigInteger.One << 128) - 1, -1, -2, -3, -4, -(BigInteger.One << 127), 0.5f, -0.25, "é\0", new byte[] { 0, 255 },
            Identity.Parse("000102030405060708090a0b0c0d0e0f"), new Timestamp(5), new Duration(-6),
            new Some<Some<string?>?>(new Some<string?>(null)), new Items<short?>[] { new short?[] { 7, null }, default },
            new Awkward.Shape?[] { null, new Awkward.Shape.Empty(), new Awkward.Shape.Shape_(1, Colour.Red_) }, Colour.Green,
            new Awkward.Tuple(8, new Point(1, 2)));

        public static void RequestsHaveTheirDocumentedBytes()
        {
            var rig = new Rig(isWelcomed: false);
            Equal(rig.Sent(), "0101017700");
            rig.Hear(Welcome);
            Equal((rig.World.Token, $"{rig.World.Identity}"), ("tk", "000102030405060708090a0b0c0d0e0f"));
            rig.World.Calls.Go(9);
            rig.World.Inputs.Go(8);
            Equal(rig.Sent(), $"0202676f{Text("[{\"name\":\"to\",\"type\":\"u8\"}]")} 07000109 03000108");
            rig.World.Subscribe(rig.Db.Tag).Unsubscribe();
            rig.World.Subscribe(Query.Sql("q", 5, 0.5f, true));
            Equal(rig.Sent(), $"050001{Text("tag")} 0600 0501030171030135{Text("0.5")}{Text("true")}");
            string Area(Focus focus) => Hex(w => w.Raw(Query.Area(rig.Db.Position, focus, 1, 2, rig.Db.Tag).Bytes));
            string head = $"02{Text("position")}01{Text("tag")}0000803f00000040";
            Equal(Area(Focus.Point(0.5f, -2, 5)), head + "0105000000000000000000003f000000c0");
            Equal(Area(rig.Db.Position.FocusOn(4)), head + "020404000000");
            Equal(Area(Focus.Sender(rig.Db.Tag, "i")), head + $"03{Text("tag")}0169");
            rig.Cut();
            Equal(rig.Sent(), "0a01017702746b010800010900000000000000");
        }

        public static void TheDocumentedDatagramMovesRowsAndIsAcknowledged()
        {
            var rig = new Rig();
            rig.World.Subscribe(rig.Db.Position);
            var puts = Enumerable.Range(10, 3).Select(id => Put(id, new Position((uint)id, "a", new Point(0, 3), 0)));
            rig.Hear($"04 61 01 {Open(0, WorldWire.Tables[1])} {string.Concat(puts)} 0d");
            foreach (int sequence in new[] { 1, 2, 3, 4, 5, 6, 8 }) rig.Queue($"{sequence:x2} 61 00", MessageClass.Unreliable);
            rig.Sent();
            rig.Hear("09 64 03  00 00 01  03 05 14 02 24 01 03 a801 0e 00", MessageClass.Unreliable);
            Equal(rig.Sent(), "0904");
            // One is late, one is early, one is for another opening, and one is older than its entity.
            foreach (string head in new[] { "07 65 04 00 00 01", "0a 66 00 00 00 01", "0b 66 05 00 00 02", "0c 63 02 00 00 01" })
            {
                rig.Hear($"{head} 01 01 14 50", MessageClass.Unreliable);
            }
            Equal(string.Join(" ", rig.Db.Position.Select(row => $"{row.At.X},{row.At.Y},{row.Facing}")), "-0.25,3,7 1,3,7 1.25,3,7");
        }

        public static void EveryTypeComesBackEqualAndIsFoundByItsIndexes()
        {
            var rig = new Rig();
            Subscription all = rig.World.Subscribe(rig.Db.Every);
            rig.Hear($"{Open(0, WorldWire.Tables[4])} {Put(1, Hex(w => WorldWire.Write(w, Sample)))} 0d");
            Equal(rig.Db.Every.FindByKey(Sample.U128, Sample.Shapes), Sample);
            Equal(rig.Db.Every.FilterByOrder(true, 0.5f).Single().GetHashCode(), Sample.GetHashCode());
            Equal($"{Sample.Maybe} {Sample.Shapes}", "Some(Some(null)) [null, Empty, Shape_ { Empty_ = 1, Shape = Red_ }]");
            ResultRow row = all.Rows.Single();
            Equal((row.Get<int>("i64"), row.Get<double>("f32"), row.Get<string>("colour")), (-4, 0.5, "Green"));
            Equal(Throws<InvalidCastException>(() => row.Get<uint>("i8")), "`i8`: -1 does not fit UInt32");
            Throws<ArgumentOutOfRangeException>(() => new Writer().U128(-1));
            Throws<ArgumentOutOfRangeException>(() => new Writer().I128(BigInteger.One << 127));
        }

        public static void AMalformedMessageLosesTheLinkAndNamesItsFault()
        {
            string open = Open(0, WorldWire.Tables[0]);
            foreach (var (message, fault) in new[]
            {
                ("00", "invalid kind of notice"),
                ("63 02 00", "invalid length"),
                ("12 01 00", "the bytes end too soon"),
                ("12 06 00 8180808010", "invalid time until a restart"),
                ("04 8000 01", "invalid number"),
                ("02 05 01", "invalid number of a call"),
                ("11 01ff", "invalid UTF-8"),
                ("11 ffffffff0f", "invalid length"),
                (Welcome, "invalid order of notices"),
                ("07 00 0d", "invalid view: it is not open"),
                ($"05 00 {Text(new string('[', 100_000))}", "invalid JSON"),
                (open + Put(1, "01"), "the bytes end too soon"),
                (open + "09 01 00 00", "invalid handle"),
            })
            {
                var rig = new Rig();
                rig.World.Subscribe(rig.Db.Player);
                rig.Hear(message);
                Equal((rig.World.Status, rig.Log()), (ClientStatus.Reconnecting, $"the server sent a malformed message: {fault}"));
            }
        }

        public static void DamagedMessagesNeverThrowAndAreForgottenOnTheNextConnection()
        {
            var position = new Position(1, "a", default, 0);
            string whole = $"{Open(0, WorldWire.Tables[1])} {Put(1, position)} 0d";
            string[] messages =
            {
                whole,
                $"{Open(1, WorldWire.Tables[4])} {Put(1, Hex(w => WorldWire.Write(w, Sample)))} 0d 09 01 00 02 0102 0b 00 0a 01",
                Open(1, WorldWire.Tables[2]) + "0e" + Text("{\"names\":[\"a\"],\"parts\":[[0,false]],\"order\":null,\"integers\":[0]}") + "0d",
                "09 64 64  00 00 01  03 05 02 02 24 01 03 a801 0e 00",
            };
            for (int seed = 0; seed < 4000; seed++)
            {
                var (random, rig) = (new Random(seed), new Rig());
                rig.World.Subscribe(rig.Db.Position);
                Subscription other = rig.World.Subscribe(rig.Db.Every);
                other.Emitted += _ => { };
                rig.Hear(whole);
                byte[] bytes = Bytes(messages[seed % 4]);
                int from = random.Next(2) * Math.Max(0, bytes.Length - 60);
                bytes[random.Next(from, bytes.Length)] ^= (byte)(1 << random.Next(8));
                try
                {
                    rig.Hear(Convert.ToHexString(bytes), seed % 4 == 3 ? MessageClass.Unreliable : MessageClass.Reliable);
                    other.Unsubscribe();
                    if (rig.World.Status == ClientStatus.Rejected || rig.Db.Position.Count == 0) continue;
                    rig.Cut();
                    rig.Hear($"{Welcome} 0f 00 00 {whole}");
                    Equal((rig.Db.Position.Single(), rig.Db.Every.Count), (position, 0));
                }
                catch (Exception error)
                {
                    throw new InvalidDataException($"seed {seed}", error);
                }
            }
        }
    }
}
