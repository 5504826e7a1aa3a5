using System;
using System.Collections.Generic;
using System.Linq;
using Awkward;
using Worldkeep.Wire;

namespace Worldkeep.Tests
{
    /// <summary>A client in virtual time, whose server is the test.</summary>
    internal sealed class Rig : ILink
    {
        public const string Welcome = "01 01 02746b 000102030405060708090a0b0c0d0e0f 32 0900000000000000 0108";

        private readonly Queue<Message> inbox = new Queue<Message>();
        private readonly List<string> sent = new List<string>();
        private readonly List<string> log = new List<string>();

        public Rig(bool isWelcomed = true)
        {
            World = new World(new ClientOptions("127.0.0.1:1", "w") { Dial = () => this, Now = () => Now });
            World.Error += log.Add;
            World.Disconnected += log.Add;
            Db.Player.Inserted += row => log.Add($"+{row.Name}");
            Db.Player.Updated += (old, row) => log.Add($"{old.Name}>{row.Name}");
            Db.Player.Deleted += row => log.Add($"-{row.Name}");
            if (!isWelcomed) return;
            Hear(Welcome);
            Sent();
        }

        public World World { get; }
        public WorldTables Db => World.Tables;
        public long Now { get; set; }
        public bool Records { get; set; } = true;
        public int Waiting => inbox.Count;

        public static byte[] Bytes(string hex) => Convert.FromHexString(hex.Replace(" ", ""));

        public static string Hex(Action<Writer> write)
        {
            var w = new Writer();
            write(w);
            return Convert.ToHexString(w.Written).ToLowerInvariant();
        }

        public static string Text(string text) => Hex(w => w.Text(text));
        public static string Number(long number) => Hex(w => w.Number((ulong)number));
        public static string Block(string hex) => Hex(w => w.Block(Bytes(hex)));
        public static string Put(int handle, string row) => $"08 {Number(handle)} {Block(Block(row))}";
        public static string Put(int handle, Player row) => Put(handle, Hex(w => WorldWire.Write(w, row)));
        public static string Put(int handle, Position row) => Put(handle, Hex(w => WorldWire.Write(w, row)));

        /// <summary>Opens a view, and makes it the one that later notices are about.</summary>
        public static string Open(int view, string table) => $"05 {view:x2} {Text($"[{table}]")} 07 {view:x2}";

        /// <summary>A datagram for view 0 that sets the first lane of some handles, one block for each.</summary>
        public static string Move(int sequence, int tick, int step, params int[] handles) =>
            $"{Number(sequence)} {Number(tick)} {Number(tick)} 00 00 01" +
            string.Concat(handles.Select(handle => $"01 01 {Number(2 * handle)} {Number(2 * step)}"));

        public void Queue(string hex, MessageClass kind) => inbox.Enqueue(new Message(kind, Bytes(hex), Now));

        public void Hear(string hex, MessageClass kind = MessageClass.Reliable)
        {
            Queue(hex, kind);
            World.Poll();
        }

        /// <summary>Loses the link, and waits until the client has tried again.</summary>
        public void Cut()
        {
            if (World.Status == ClientStatus.Connected) Hear("637574", MessageClass.Goodbye);
            Now += 10_000_000;
            World.Poll();
        }

        /// <summary>What the client has sent since this was last called.</summary>
        public string Sent() => Drain(sent, " ");

        /// <summary>What has happened to players, and what has gone wrong, since this was last called.</summary>
        public string Log() => Drain(log, ", ");

        public void Send(MessageClass kind, ReadOnlySpan<byte> bytes)
        {
            if (Records) sent.Add(Convert.ToHexString(bytes).ToLowerInvariant());
        }

        public Message Take() => inbox.Dequeue();

        public void Dispose() => inbox.Clear();

        private static string Drain(List<string> lines, string separator)
        {
            string all = string.Join(separator, lines);
            lines.Clear();
            return all;
        }
    }
}
