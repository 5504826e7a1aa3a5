#nullable enable
namespace Worldkeep.Wire
{
    /// <summary>The first byte of each WebSocket message.</summary>
    internal enum MessageClass : byte
    {
        Reliable = 0,
        Unreliable = 1,
        Goodbye = 2,
    }

    /// <summary>The kinds of request in docs/protocol.md that this client sends.</summary>
    internal enum Request : byte
    {
        Hello = 1,
        Declare = 2,
        Call = 3,
        Subscribe = 5,
        Unsubscribe = 6,
        CallWithReceipt = 7,
        Ping = 9,
        HelloAgain = 10,
    }

    /// <summary>The kinds of notice in docs/protocol.md.</summary>
    internal enum Notice : byte
    {
        Welcome = 1,
        Committed = 2,
        Failed = 3,
        Update = 4,
        Opened = 5,
        Refused = 6,
        In = 7,
        Put = 8,
        Patch = 9,
        Drop = 10,
        Event = 11,
        EventsMissed = 12,
        Ready = 13,
        Columns = 14,
        Receipts = 15,
        Pong = 16,
        Rejected = 17,
        Announcement = 18,
    }

    internal static class Protocol
    {
        public const int Version = 1;
        public const string Subprotocol = "worldkeep.1";

        /// <summary>From this kind up a notice has a length, so that what a later server adds can be skipped.</summary>
        public const Notice FirstSkippable = Notice.Announcement;

        /// <summary>Empties the writer, and starts a request in it.</summary>
        public static Writer Begin(this Writer w, Request kind)
        {
            w.Clear().U8((byte)kind);
            return w;
        }
    }
}
