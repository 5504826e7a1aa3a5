#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using System.Net.WebSockets;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>
    /// A WebSocket, served on the thread pool. It pings by itself, so it stays open while the game does not poll,
    /// and it stops reading when its inbox is full. It never touches the cache or runs a callback.
    /// </summary>
    internal sealed class WebSocketLink : ILink
    {
        private const int BufferBytes = 16 << 10;

        private readonly ClientWebSocket socket = new ClientWebSocket();
        private readonly CancellationTokenSource ended = new CancellationTokenSource();
        private readonly SemaphoreSlim hasOutput = new SemaphoreSlim(0);
        private readonly SemaphoreSlim hasRoom = new SemaphoreSlim(0);
        private readonly Func<long> now;

        // The lock on `gate` guards all that follows.
        private readonly object gate = new object();
        private readonly Queue<Message> inbox = new Queue<Message>();
        private readonly Queue<Writer> outbox = new Queue<Writer>();
        private Writer? open;
        private Writer? spare;
        private int inboxBytes;
        private bool isPaused;
        private bool isGreeted;
        private bool isClosing;
        private bool isOver;
        private long heard;

        public WebSocketLink(Uri address, Action<ClientWebSocketOptions>? configure, Func<long> now)
        {
            (this.now, heard) = (now, now());
            socket.Options.AddSubProtocol(Protocol.Subprotocol);
            configure?.Invoke(socket.Options);
            _ = Task.Run(() => Run(address));
        }

        public int Waiting
        {
            get
            {
                lock (gate) return inbox.Count;
            }
        }

        public void Send(MessageClass kind, ReadOnlySpan<byte> bytes)
        {
            lock (gate)
            {
                if (isOver || isClosing) return;
                if (open == null || kind != MessageClass.Reliable || open.Length >= Limits.MessageBytesSoft)
                {
                    (open, spare) = (spare?.Clear() ?? new Writer(), null);
                    open.U8((byte)kind);
                    outbox.Enqueue(open);
                    hasOutput.Release();
                }
                open.Raw(bytes);
                if (kind != MessageClass.Reliable) open = null;
            }
        }

        public Message Take()
        {
            lock (gate)
            {
                Message message = inbox.Dequeue();
                inboxBytes -= message.Body.Count + Limits.InboxMessageOverheadBytes;
                if (inboxBytes < Limits.InboxBytesMax) Resume();
                return message;
            }
        }

        public void Dispose()
        {
            lock (gate)
            {
                if (isClosing || isOver) return;
                isClosing = true;
                Resume();
                hasOutput.Release();
                ended.CancelAfter(Limits.GoodbyeMsMax);
            }
        }

        private void Resume()
        {
            if (!isPaused) return;
            (isPaused, heard) = (false, now());
            hasRoom.Release();
        }

        private async Task Run(Uri address)
        {
            Task watching = Until(Watch);
            await Until(async () =>
            {
                await socket.ConnectAsync(address, ended.Token).ConfigureAwait(false);
                Task writing = Until(Write);
                await Until(Read).ConfigureAwait(false);
                await writing.ConfigureAwait(false);
            }).ConfigureAwait(false);
            await watching.ConfigureAwait(false);
            socket.Dispose();
        }

        /// <summary>Runs one of the loops. Whatever it throws is the reason that the link ends.</summary>
        private async Task Until(Func<Task> loop)
        {
            try
            {
                await loop().ConfigureAwait(false);
            }
            catch (Exception error)
            {
                End(error.GetBaseException().Message);
            }
        }

        private void End(string reason)
        {
            lock (gate)
            {
                if (isOver) return;
                isOver = true;
                Queue(MessageClass.Goodbye, Encoding.UTF8.GetBytes(reason));
            }
            ended.Cancel();
            socket.Abort();
        }

        private async Task Watch()
        {
            var ping = new Writer();
            long due = 0;
            for (int pings = 0; ;)
            {
                await Task.Delay(Limits.QuickPingMs, ended.Token).ConfigureAwait(false);
                lock (gate)
                {
                    if (!isPaused && now() - heard > Limits.SilenceMsMax * 1000L)
                    {
                        throw new TimeoutException($"nothing came from the server for {Limits.SilenceMsMax / 1000} s");
                    }
                    if (!isGreeted || now() < due) continue;
                    // A ping's number is the time that it left, so nothing need be kept until its pong.
                    ping.Begin(Request.Ping).Number((ulong)now());
                    Send(MessageClass.Reliable, ping.Written);
                }
                if (++pings >= Limits.QuickPings) due = now() + Limits.PingMs * 1000L;
            }
        }

        private async Task Write()
        {
            for (Writer? message = null; ;)
            {
                await hasOutput.WaitAsync(ended.Token).ConfigureAwait(false);
                lock (gate)
                {
                    if (message?.Length <= BufferBytes) spare = message;
                    if (!outbox.TryDequeue(out message)) break;
                    if (message == open) open = null;
                }
                await socket.SendAsync(message.Written.AsMemory(), WebSocketMessageType.Binary, true, default).ConfigureAwait(false);
            }
            await socket.CloseOutputAsync(WebSocketCloseStatus.NormalClosure, "", ended.Token).ConfigureAwait(false);
        }

        private async Task Read()
        {
            byte[] buffer = new byte[BufferBytes];
            for (int length = 0; ;)
            {
                if (length == buffer.Length) Array.Resize(ref buffer, Math.Min(2 * length, Limits.ServerMessageBytesMax + 2));
                var part = await socket.ReceiveAsync(buffer.AsMemory(length), default).ConfigureAwait(false);
                lock (gate) heard = now();
                length += part.Count;
                if (part.MessageType == WebSocketMessageType.Close) throw new IOException("the server closed the connection");
                if (length > Limits.ServerMessageBytesMax + 1) throw new InvalidDataException("a message is longer than 64 MiB");
                if (!part.EndOfMessage) continue;
                if (part.MessageType != WebSocketMessageType.Binary || length == 0 || buffer[0] > (byte)MessageClass.Goodbye)
                {
                    throw Reader.Invalid("class of message");
                }
                if (buffer[0] == (byte)MessageClass.Goodbye) throw new IOException(Encoding.UTF8.GetString(buffer, 1, length - 1));
                bool isFull = Deliver((MessageClass)buffer[0], buffer.AsSpan(1, length - 1));
                length = 0;
                if (buffer.Length > Limits.InboxBytesForDatagramsMax) buffer = new byte[BufferBytes];
                if (isFull) await hasRoom.WaitAsync(ended.Token).ConfigureAwait(false);
            }
        }

        /// <summary>Returns whether reading must wait for room.</summary>
        private bool Deliver(MessageClass kind, ReadOnlySpan<byte> body)
        {
            lock (gate)
            {
                if (isClosing || isOver) return false;
                isGreeted = true;
                if (kind == MessageClass.Reliable || inboxBytes < Limits.InboxBytesForDatagramsMax) Queue(kind, body);
                return isPaused = inboxBytes >= Limits.InboxBytesMax;
            }
        }

        private void Queue(MessageClass kind, ReadOnlySpan<byte> body)
        {
            inbox.Enqueue(new Message(kind, body, now()));
            inboxBytes += body.Length + Limits.InboxMessageOverheadBytes;
        }
    }
}
