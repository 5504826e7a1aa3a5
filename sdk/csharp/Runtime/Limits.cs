#nullable enable
namespace Worldkeep
{
    /// <summary>Every bound and period of the client. Those of the protocol are from docs/protocol.md.</summary>
    internal static class Limits
    {
        public const int ServerMessageBytesMax = 64 << 20;
        public const int ArgumentBytesMax = 512 << 10;
        public const int QueryBytesMax = 16 << 10;
        public const int QueryParametersMax = 256;
        public const int AreaTablesMax = 64;
        public const int AreaLanesMax = 64;
        public const int BlockEntitiesMax = 128;
        public const int ReceiptsUnansweredMax = 256;

        /// <summary>Requests share a message up to here. With the largest call it stays under the server's 1 MiB.</summary>
        public const int MessageBytesSoft = 64 << 10;

        /// <summary>Calls and inputs with no result yet.</summary>
        public const int CallsWaitingMax = 4096;

        /// <summary>Past this much unpolled input the client stops reading, and the server sends one diff later.</summary>
        public const int InboxBytesMax = 4 << 20;

        /// <summary>Past this much, datagrams are dropped. The server sends their newest values again.</summary>
        public const int InboxBytesForDatagramsMax = 256 << 10;

        /// <summary>What a queued message costs beyond its bytes, so that tiny ones are bounded too.</summary>
        public const int InboxMessageOverheadBytes = 64;

        /// <summary>A type nests 24 deep, and each level of an enum takes six of JSON.</summary>
        public const int JsonDepthMax = 160;

        public const int SilenceMsMax = 8000;
        public const int GoodbyeMsMax = 2000;
        public const int RetryMsMin = 100;
        public const int RetryMsMax = 5000;
        public const int PingMs = 2000;

        /// <summary>The first pings come quickly, so that the clock is soon right.</summary>
        public const int QuickPings = 4;
        public const int QuickPingMs = 100;
        public const int RoundTripsKept = 8;

        /// <summary>Well inside the 100 ms that the protocol allows, and far below its rate limit.</summary>
        public const int AcknowledgeMsMin = 20;

        /// <summary>The server updates its farthest entities this often. A longer gap means that one was at rest.</summary>
        public const int UpdateGapTicksMax = 8;
    }
}
