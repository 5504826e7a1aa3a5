#nullable enable
using System;
using System.Buffers;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>One attempt at a connection. Disposing of it sends what is queued, and then closes it.</summary>
    internal interface ILink : IDisposable
    {
        /// <summary>The number of messages that can be taken.</summary>
        int Waiting { get; }

        /// <summary>Queues one request, or one acknowledgement.</summary>
        void Send(MessageClass kind, ReadOnlySpan<byte> bytes);

        /// <summary>The next message. However the link ends, its last is a goodbye with the reason.</summary>
        Message Take();
    }

    /// <summary>A message in a pooled buffer, with the local time at which it came.</summary>
    internal readonly struct Message : IDisposable
    {
        public Message(MessageClass kind, ReadOnlySpan<byte> body, long arrived)
        {
            (Kind, Arrived) = (kind, arrived);
            Body = new ArraySegment<byte>(ArrayPool<byte>.Shared.Rent(body.Length), 0, body.Length);
            body.CopyTo(Body);
        }

        public MessageClass Kind { get; }
        public ArraySegment<byte> Body { get; }
        public long Arrived { get; }

        public void Dispose() => ArrayPool<byte>.Shared.Return(Body.Array!);
    }
}
