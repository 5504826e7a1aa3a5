#nullable enable
using System;
using System.Diagnostics;
using System.Net.WebSockets;

namespace Worldkeep
{
    /// <summary>Where a client connects, and as whom.</summary>
    public sealed class ClientOptions
    {
        /// <summary>Options for a world on a server.</summary>
        /// <param name="address">The server's HTTP address: <c>host:port</c>, or a URL with http, https, ws or wss.</param>
        /// <param name="world">The world's name.</param>
        public ClientOptions(string address, string world)
        {
            string url = address.Contains("://") ? address : $"ws://{address}";
            string? scheme = !Uri.TryCreate(url, UriKind.Absolute, out Uri? given) ? null : given.Scheme switch
            {
                "http" or "ws" => "ws",
                "https" or "wss" => "wss",
                _ => null,
            };
            if (scheme == null) throw new ArgumentException($"`{address}` is not host:port or a URL of a server", nameof(address));
            Endpoint = new Uri($"{scheme}://{given!.Authority}{given.AbsolutePath.TrimEnd('/')}/v1/connect");
            World = world ?? throw new ArgumentNullException(nameof(world));
        }

        /// <summary>The player's token. With none here or in the store, the player is a new guest.</summary>
        public string? Token { get; set; }

        /// <summary>Where a guest's token is kept between runs. It is not used if <see cref="Token"/> is set.</summary>
        public ITokenStore? TokenStore { get; set; }

        /// <summary>Runs before each attempt to connect, to set a proxy or a check of the certificate.</summary>
        public Action<ClientWebSocketOptions>? ConfigureSocket { get; set; }

        internal Uri Endpoint { get; }
        internal string World { get; }

        /// <summary>Stands in for the WebSocket.</summary>
        internal Func<ILink>? Dial { get; set; }

        /// <summary>A clock in microseconds that never goes back.</summary>
        internal Func<long> Now { get; set; } = () => (long)(Stopwatch.GetTimestamp() * (1e6 / Stopwatch.Frequency));
    }
}
