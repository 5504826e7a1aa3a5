using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading.Tasks;
using Awkward;
using static Worldkeep.Tests.Program;
using static Worldkeep.Tests.Rig;

namespace Worldkeep.Tests
{
    /// <summary>The cache, callbacks and calls, where the conformance scenario does not reach.</summary>
    internal static class ClientTests
    {
        private static readonly string Players = WorldWire.Tables[0];
        private static readonly string TwoPlayers = Put(1, new Player(1, "ann", 0, 0)) + Put(2, new Player(2, "bob", 0, 0));

        public static void ANewerSchemaIsReadByNameAndAValueThatDoesNotFitIsReported()
        {
            var rig = new Rig();
            rig.World.Subscribe(rig.Db.Player);
            string newer = @"{'name':'hero','renamed_from':'player','columns':[{'name':'level','type':'i32'},{'name':'new','type':'bool'},
                {'name':'title','renamed_from':'name','type':'string'},{'name':'zone','type':'u8'},{'name':'id','type':'u32'}]}";
            rig.Hear($"{Open(0, newer.Replace('\'', '"'))} {Put(1, "feffffff 01 0161 03 07000000")} 0d");
            Equal((rig.Db.Player.FindByName("a"), rig.Log()), (new Player(7, "a", 3, -2), "+a"));
            Equal(rig.Db.Player.FilterByZoneLevel(3, -2).Count, 1);
            rig.Hear("07 00 09 01 00 05 00 00000100");
            Equal(rig.Log(), "-a, a row of `player` cannot be read: `level`: 65536 does not fit i16");
            rig.Hear($"{Open(0, Players.Replace("\"zone\"", "\"area\""))} 0d");
            Equal(rig.Log(), "a subscription was refused: the table `player` does not fit the generated code: it has no `zone`");
        }

        public static void AnExactRowCountsBeforeAnAreasRoundedOne()
        {
            var rig = new Rig();
            rig.World.Subscribe(rig.Db.Position);
            Subscription exact = rig.World.Subscribe(rig.Db.Position);
            string put = Put(1, new Position(1, "a", new Point(1.1f, 0), 0));
            string table = WorldWire.Tables[1].Replace("{\"quantum\":0.25}", "null").Replace("{\"quantum\":null}", "null");
            rig.Hear($"{Open(1, table)} {put} 0d {Open(0, WorldWire.Tables[1])} {put} 0d");
            rig.Hear(Move(1, 5, 4, 1), Wire.MessageClass.Unreliable);
            Equal(rig.Db.Position.Single().At.X, 1.1f);
            exact.Unsubscribe();
            Equal(rig.Db.Position.Single().At.X, 1f);
        }

        public static void ACallbackThatThrowsLosesNoOther()
        {
            var rig = new Rig();
            rig.World.Subscribe(rig.Db.Player);
            rig.Db.Player.Inserted += row => Check(row.Id != 1, "the game's fault");
            Equal(Throws<InvalidOperationException>(() => rig.Hear($"{Open(0, Players)} {TwoPlayers} 0d")), "the game's fault");
            rig.World.Poll();
            Equal(rig.Log(), "+ann, +bob");
        }

        public static void UnsubscribingInACallbackWaitsForTheOthersOfItsMessage()
        {
            var (rig, seen) = (new Rig(), new List<int>());
            Subscription players = rig.World.Subscribe(rig.Db.Player);
            rig.Db.Player.Inserted += _ =>
            {
                players.Unsubscribe();
                seen.Add(rig.Db.Player.Count);
            };
            rig.Hear($"{Open(0, Players)} {TwoPlayers} 0d");
            Equal((string.Join(",", seen), rig.Log()), ("2,2", "+ann, +bob, -ann, -bob"));
        }

        public static void ACommitIsReportedOnlyOnceTheCacheHasCaughtUp()
        {
            var (rig, changes) = (new Rig(), 0);
            rig.World.Subscribe(rig.Db.Player).Changed += () => changes++;
            rig.Hear($"{Open(0, Players)} {TwoPlayers} 0d");
            Task<CallResult>[] calls = Enumerable.Range(0, 4).Select(_ => rig.World.Calls.Go(1).Task).ToArray();
            rig.Cut();
            rig.Hear($"{Welcome} 0f 09 04 03020100 {Open(0, Players)} {Put(5, new Player(2, "bob", 0, 0))}");
            Check(!calls[2].IsCompleted, "the view is not ready");
            rig.Hear($"07 00 {Put(6, new Player(1, "ann", 0, 0))} 0d 02 00 0a");
            Check(calls.All(call => call.IsCompleted), "every call has its result");
            Equal(string.Join(" ", calls.Select(call => call.Result.Outcome)), "Unknown Failed Committed Committed");
            Equal((rig.Log(), changes), ("+ann, +bob, cut", 1));
        }

        public static void CallsWaitForTheirWindowOfReceiptsAndAreBounded()
        {
            var rig = new Rig();
            Call[] calls = Enumerable.Range(0, 4097).Select(_ => rig.World.Calls.Go(1)).ToArray();
            int Sent() => rig.Sent().Split(' ').Count(request => request == "07000101");
            Equal(Sent(), 256);
            rig.Hear("02 01 01");
            Equal(Sent(), 0);
            rig.Hear("03 00 026e6f");
            Equal((Sent(), $"{calls[0].Result}", $"{calls[4096].Result}"), (2, "Failed: no", "Failed: 4096 calls are waiting already"));
            rig.World.Dispose();
            Equal((calls[257].Result!.Outcome, calls[258].Result!.Outcome), (CallOutcome.Unknown, CallOutcome.Failed));
        }

        public static void WhatTheServerWouldCloseTheLinkForIsNotSent()
        {
            var rig = new Rig();
            Call call = rig.World.Calls.WorldCalls_(new string('x', 600_000));
            rig.World.Subscribe(Query.Sql(new string('x', 20_000)));
            rig.World.Poll();
            Equal((rig.Sent(), call.Result!.Reason), ("", "the arguments are longer than 512 KiB"));
            Equal(rig.Log(), "a subscription was refused: the query is longer than 16 KiB");
        }

        public static void UnityFindsAMetaFileForEveryAssetAndNoOther()
        {
            IEnumerable<string> Assets(string folder) => Directory.GetFileSystemEntries(folder)
                .Where(path => !Path.GetFileName(path).StartsWith('.') && !path.EndsWith('~'))
                .SelectMany(path => Directory.Exists(path) ? Assets(path).Append(path) : new[] { path });
            var isMeta = Assets(Package()).ToLookup(path => path.EndsWith(".meta", StringComparison.Ordinal));
            var unmatched = isMeta[false].Select(path => path + ".meta").ToHashSet();
            unmatched.SymmetricExceptWith(isMeta[true]);
            Equal(string.Join(" ", unmatched), "");
            Equal(isMeta[true].Select(path => File.ReadLines(path).ElementAt(1)).Distinct().Count(), isMeta[true].Count());
        }

        private static string Package([System.Runtime.CompilerServices.CallerFilePath] string here = "") =>
            Path.GetFullPath(Path.Combine(here, "../.."));
    }
}
