using System;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Net.WebSockets;
using System.Security.Cryptography;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Worldkeep.Wire;
using static Worldkeep.Tests.Program;

namespace Worldkeep.Tests
{
    /// <summary>The real link against a WebSocket on loopback. Only its clock is virtual.</summary>
    internal static class SocketTests
    {
        public static void AGameThatDoesNotPollStaysConnectedAndQueuesABoundedAmount()
        {
            using var pair = new Pair();
            const int Messages = 12, Kept = Limits.InboxBytesMax >> 20;
            Task flood = Task.Run(() =>
            {
                for (int left = Messages; left > 0; left--) pair.Send(new byte[1 + (1 << 20)]);
            });
            Until(() => pair.Link.Waiting >= Kept);
            // Each of these is far past the limit on silence, and a ping shows that the link has seen it.
            for (int minutes = 1; minutes <= 3; minutes++)
            {
                pair.Now = minutes * 60_000_000L;
                while (pair.NextPing() < pair.Now) { }
            }
            Equal(pair.Link.Waiting, Kept);
            for (int left = Messages; left > 0; left--) Equal(pair.Take().Body.Count, 1 << 20);
            flood.Wait();
            pair.Now += 8_000_001;
            Equal(Encoding.UTF8.GetString(pair.Take().Body), "nothing came from the server for 8 s");
        }

        public static void AGoodbyeOrABadMessageEndsTheLinkWithItsReason()
        {
            foreach (var (hex, reason) in new[] { ("02 627965", "bye"), ("", "invalid class of message"), ("03", "invalid class of message") })
            {
                using var pair = new Pair();
                pair.Send(Rig.Bytes(hex));
                Message last = pair.Take();
                Equal((last.Kind, Encoding.UTF8.GetString(last.Body)), (MessageClass.Goodbye, reason));
            }
        }

        private static void Until(Func<bool> holds) => Check(SpinWait.SpinUntil(holds, 60_000), "gave up waiting");

        private sealed class Pair : IDisposable
        {
            private readonly WebSocket server;
            private long now;

            public Pair()
            {
                using var listener = new TcpListener(IPAddress.Loopback, 0);
                listener.Start();
                Link = new WebSocketLink(new ClientOptions($"{listener.LocalEndpoint}", "w").Endpoint, socket => socket.Proxy = null, () => Now);
                var stream = new NetworkStream(listener.AcceptSocket(), ownsSocket: true);
                var (request, key) = (new StreamReader(stream), "");
                for (string line = request.ReadLine()!; line.Length > 0; line = request.ReadLine()!)
                {
                    if (line.StartsWith("Sec-WebSocket-Key: ", StringComparison.Ordinal)) key = line.Split(' ')[1];
                }
#pragma warning disable CA5350 // RFC 6455 asks for SHA-1.
                byte[] accept = SHA1.HashData(Encoding.ASCII.GetBytes(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"));
#pragma warning restore CA5350
                stream.Write(Encoding.ASCII.GetBytes(
                    "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
                    $"Sec-WebSocket-Protocol: worldkeep.1\r\nSec-WebSocket-Accept: {Convert.ToBase64String(accept)}\r\n\r\n"));
                server = WebSocket.CreateFromStream(stream, isServer: true, null, Timeout.InfiniteTimeSpan);
            }

            public WebSocketLink Link { get; }

            public long Now
            {
                get => Interlocked.Read(ref now);
                set => Interlocked.Exchange(ref now, value);
            }

            public void Send(byte[] message) => server.SendAsync(message, WebSocketMessageType.Binary, true, default).Wait();

            public long NextPing()
            {
                byte[] buffer = new byte[256];
                server.ReceiveAsync(buffer, default).WaitAsync(TimeSpan.FromMinutes(1)).Wait();
                Reader r = new Reader().Over(buffer);
                Equal(((MessageClass)r.U8(), (Request)r.U8()), (MessageClass.Reliable, Request.Ping));
                return (long)r.Number();
            }

            public Message Take()
            {
                Until(() => Link.Waiting > 0);
                return Link.Take();
            }

            public void Dispose()
            {
                Link.Dispose();
                server.Dispose();
            }
        }
    }
}
