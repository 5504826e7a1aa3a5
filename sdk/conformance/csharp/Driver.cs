// The C# SDK's end of the conformance scenario. ../README.md says how a driver talks.

using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.Json;
using System.Threading;
using Worldkeep;

namespace Conformance
{
    internal sealed class Driver : IDisposable
    {
        private readonly Dictionary<string, Subscription> subscriptions = new Dictionary<string, Subscription>();
        private readonly World world;
        private readonly WorldTables db;

        private Driver(ClientOptions options)
        {
            world = new World(options);
            db = world.Tables;
            world.Connected += () => Say(new { on = "connected", identity = $"{world.Identity}" });
            world.Disconnected += _ => Say(new { on = "disconnected" });
            world.Rejected += reason => Say(new { on = "rejected", reason });
            world.Announced += it => Say(new { on = "announced", text = it.Text, restartInMs = it.RestartIn?.Microseconds / 1000 });
            world.Error += error => throw new InvalidDataException(error);
            db.Shout.Emitted += shout => Say(new { on = "event", row = new[] { shout.Text } });
            Watch(db.Item, Row);
            Watch(db.Purse, Row);
            Watch(db.Tag, Row);
            Watch(db.Walker, Row);
        }

        public void Dispose() => world.Dispose();

        private static void Main()
        {
            using var lines = new BlockingCollection<string>();
            new Thread(() =>
            {
                using var input = new StreamReader(Console.OpenStandardInput());
                while (input.ReadLine() is string line) lines.Add(line);
                lines.CompleteAdding();
            }).Start();

            JsonElement first = Parse(lines.Take());
            var store = new FileTokenStore(Text(first, "tokenFile"));
            using var driver = new Driver(new ClientOptions(Text(first, "address"), Text(first, "world")) { TokenStore = store });
            Say(new { reply = (object?)null });
            while (!lines.IsCompleted)
            {
                if (lines.TryTake(out string? line, 10)) Say(new { reply = driver.Obey(Parse(line)) });
                driver.world.Poll();
            }
        }

        private static JsonElement Parse(string line) => JsonSerializer.Deserialize<JsonElement>(line);
        private static string Text(JsonElement command, string key) => command.GetProperty(key).GetString()!;
        private static void Say(object line) => Console.WriteLine(JsonSerializer.Serialize(line));

        private static object[] Row(Item row) => new object[] { row.Id, row.Name, row.Owner, row.Level };
        private static object[] Row(Purse row) => new object[] { row.Owner, row.Gold };
        private static object[] Row(Tag row) => new object[] { row.Text };
        private static object[] Row(Walker row) => new object[] { row.Entity, (double)row.X, (double)row.Y };

        private static void Report(JsonElement command, Call call) => call.Then(result => Say(new
        {
            on = "result",
            call = command.GetProperty("call"),
            outcome = result.Outcome.ToString().ToLowerInvariant(),
            reason = result.Reason,
        }));

        private void Watch<TRow>(Table<TRow> watched, Func<TRow, object[]> columns) where TRow : struct
        {
            string table = watched.Name;
            long[] Seen() => new[] { db.Item.Count, db.Purse.Sum(purse => purse.Gold) };
            watched.Inserted += row => Say(new { on = "insert", table, row = columns(row), seen = Seen() });
            watched.Updated += (old, row) => Say(new { on = "update", table, old = columns(old), row = columns(row), seen = Seen() });
            watched.Deleted += row => Say(new { on = "delete", table, row = columns(row), seen = Seen() });
        }

        private object? Obey(JsonElement command)
        {
            switch (Text(command, "do"))
            {
                case "subscribe":
                    string name = Text(command, "name");
                    subscriptions[name] = world.Subscribe(QueryOf(command));
                    subscriptions[name].Ready += () => Say(new { on = "ready", name });
                    subscriptions[name].Refused += reason => Say(new { on = "refused", name, reason });
                    return null;
                case "unsubscribe":
                    subscriptions[Text(command, "name")].Unsubscribe();
                    return null;
                case "call":
                    Report(command, Start(command));
                    return db.Walker.Select(Row);
                case "rows":
                    return Text(command, "table") switch
                    {
                        "item" => db.Item.Select(Row),
                        "purse" => db.Purse.Select(Row),
                        "tag" => db.Tag.Select(Row),
                        _ => db.Walker.Select(Row),
                    };
                case "find":
                    return Find(Text(command, "index"), command.GetProperty("key")).Select(Row);
                case "result":
                    return subscriptions[Text(command, "name")].Rows.Select(row => row.Values.ToArray());
                case "time":
                    return world.ServerTime.Microseconds / 1000.0;
                case "smooth":
                    Walker walker = db.Walker.FindByEntity(command.GetProperty("entity").GetUInt32())!.Value;
                    return new double[] { db.Walker.Interpolate(walker).X, walker.X };
                case "mirror":
                    return Mirror(command);
                default:
                    throw new InvalidDataException($"unknown command: {command}");
            }
        }

        private Query QueryOf(JsonElement command)
        {
            if (command.TryGetProperty("sql", out JsonElement sql)) return Query.Sql(sql.GetString()!);
            if (command.TryGetProperty("radius", out JsonElement radius))
            {
                return Query.Area(db.Walker, Focus.Point(0, 0), radius.GetSingle(), radius.GetSingle(), db.Purse);
            }
            var tables = new Table[] { db.Item, db.Purse, db.Tag, db.Walker, db.Shout, db.Sample, db.Class };
            return Query.Table(tables.Single(table => table.Name == Text(command, "table")));
        }

        private Call Start(JsonElement command)
        {
            JsonElement args = command.GetProperty("args");
            WorldCalls calls = command.GetProperty("input").GetBoolean() ? world.Inputs : world.Calls;
            return Text(command, "reducer") switch
            {
                "buy" => calls.Buy(args[0].GetUInt32(), args[1].GetUInt32(), args[2].GetString()!),
                "note" => calls.Note(args[0].GetString()!),
                "walk" => calls.Walk(args[0].GetUInt32(), args[1].GetSingle()),
                _ => calls.Dash(args[0].GetUInt32()),
            };
        }

        private IEnumerable<Item> Find(string index, JsonElement key)
        {
            if (index != "by_owner_level")
            {
                Item? found = index == "id" ? db.Item.FindById(key[0].GetUInt32()) : db.Item.FindByName(key[0].GetString()!);
                return new[] { found }.OfType<Item>();
            }
            return key.GetArrayLength() == 1
                ? db.Item.FilterByOwnerLevel(key[0].GetUInt32())
                : db.Item.FilterByOwnerLevel(key[0].GetUInt32(), key[1].GetInt32());
        }

        private IEnumerable<object[]> Mirror(JsonElement command)
        {
            foreach (Sample s in db.Sample)
            {
                Report(command, world.Calls.CheckSample(
                    s.Id, s.Flag, s.AU16, s.AU32, s.AU64, s.AU128, s.AI8, s.AI16, s.AI32, s.AI64, s.AI128, s.AF32, s.AF64,
                    s.Text, s.Blob, s.Who, s.Moment, s.Span, s.Maybe, s.List, s.Shape, s.Nest));
            }
            Class row = db.Class.Single();
            Report(command, world.Calls.New(row.Class_, row.Type, row.Object));
            return db.Sample.Select(s => new object[]
            {
                s.Id, s.Flag, s.AU16, s.AU32, $"{s.AU64}", $"{s.AU128}", s.AI8, s.AI16, s.AI32, $"{s.AI64}", $"{s.AI128}",
                (double)s.AF32, s.AF64, s.Text, Convert.ToHexString(s.Blob.AsSpan()).ToLowerInvariant(), $"{s.Who}",
                $"{s.Moment.Microseconds}", $"{s.Span.Microseconds}",
            });
        }
    }
}
