#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using System.Text;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>Where a client stands.</summary>
    public enum ClientStatus
    {
        /// <summary>It has not been welcomed yet, and keeps trying.</summary>
        Connecting,

        /// <summary>The link is up.</summary>
        Connected,

        /// <summary>The link was lost, and it keeps trying. The cache stays as it was.</summary>
        Reconnecting,

        /// <summary>The server has turned it away, for <see cref="Client.Reason"/>.</summary>
        Rejected,

        /// <summary>The game has closed it.</summary>
        Closed,
    }

    /// <summary>
    /// A connection to a world, which the generated <c>World</c> extends. Use it, its tables and its subscriptions
    /// from one thread, and call <see cref="Poll"/> there once a frame.
    /// </summary>
    public partial class Client : IDisposable
    {
        // This file keeps the link up, and Client.Notices.cs applies what comes over it.
        private readonly Writer w = new Writer();
        private readonly Random jitter = new Random();
        private readonly ServerClock clock = new ServerClock();
        private readonly Dictionary<uint, Subscription> views = new Dictionary<uint, Subscription>();

        /// <summary>Committed calls that the cache cannot show until its subscriptions have caught up, and those after them.</summary>
        private readonly Queue<Call> held = new Queue<Call>();
        private readonly CallQueue calls;
        private readonly Func<ILink> dial;
        private readonly Func<long> now;
        private readonly string world;
        private ITokenStore? unsavedIn;
        private ILink? link;
        private byte[]? resumeKey;
        private uint nextView;
        private int retryMs = Limits.RetryMsMin;
        private long retryAt;
        private bool isFiring;

        /// <summary>Starts connecting. Without generated tables, a client can still subscribe to SQL.</summary>
        public Client(ClientOptions options)
        {
            (world, now, Token) = (options.World, options.Now, options.Token ?? options.TokenStore?.Load());
            if (string.IsNullOrEmpty(Token)) (Token, unsavedIn) = (null, options.TokenStore);
            dial = options.Dial ?? (() => new WebSocketLink(options.Endpoint, options.ConfigureSocket, now));
            calls = new CallQueue(Finish);
            Cache = new Cache(this);
            Connect();
        }

        /// <summary>The server has welcomed the client, for the first time or after a lost link.</summary>
        public event Action? Connected;

        /// <summary>The link was lost or could not be made, for this reason. The client will try again.</summary>
        public event Action<string>? Disconnected;

        /// <summary>The server has turned the client away, for this reason. It will not try again.</summary>
        public event Action<string>? Rejected;

        /// <summary>The server's operator has sent a broadcast or a restart notice. It needs no subscription.</summary>
        public event Action<Announcement>? Announced;

        /// <summary>
        /// A row does not fit the generated types, or a subscription with no handler of its own was refused.
        /// With no handler here, the text goes to standard error.
        /// </summary>
        public event Action<string>? Error;

        /// <summary>Where it stands.</summary>
        public ClientStatus Status { get; private set; }

        /// <summary>Why the link is down, or null.</summary>
        public string? Reason { get; private set; }

        /// <summary>Who the player is, from the first welcome on.</summary>
        public Identity? Identity { get; private set; }

        /// <summary>The token that makes a client this player.</summary>
        public string? Token { get; private set; }

        /// <summary>The server's time now. It never goes back, and is the Unix epoch before the first welcome.</summary>
        public Timestamp ServerTime => new Timestamp(clock.At(now()));

        /// <summary>The quickest of the last round trips.</summary>
        public Duration RoundTrip => new Duration(clock.RoundTrip);

        internal Callbacks Callbacks { get; } = new Callbacks();
        internal Cache Cache { get; }

        private bool HasEnded => Status == ClientStatus.Rejected || Status == ClientStatus.Closed;

        /// <summary>
        /// Applies what has come from the server, and fires the callbacks. If one throws, this throws,
        /// and the next poll goes on from there.
        /// </summary>
        public void Poll()
        {
            if (isFiring) throw new InvalidOperationException("Poll cannot be called from a callback");
            Cache.Ticks.Advance(now());
            Fire();
            for (int left = link?.Waiting ?? 0; left > 0 && link != null; left--)
            {
                using (Message message = link.Take()) Receive(message);
                Cache.Commit();
                Fire();
            }
            if (link != null) datagrams.Acknowledge(link, w, now());
            else if (!HasEnded && now() >= retryAt) Connect();
        }

        /// <summary>Subscribes to a whole table.</summary>
        public Subscription Subscribe(Table table) => Subscribe(Query.Table(table));

        /// <summary>Subscribes, now or as soon as the link is up, and again after each loss of it.</summary>
        public Subscription Subscribe(Query query)
        {
            var subscription = new Subscription(this, query) { Number = nextView++ };
            if ((HasEnded ? Reason : query.Fault) is string fault)
            {
                subscription.Refuse(fault);
                return subscription;
            }
            views.Add(subscription.Number, subscription);
            if (Status == ClientStatus.Connected) Request(subscription);
            return subscription;
        }

        /// <summary>Closes the client, and delivers a result for every call that lacks one. The cache stays as it is.</summary>
        public void Dispose()
        {
            if (!HasEnded) End(ClientStatus.Closed, "the client is closed");
            GC.SuppressFinalize(this);
            if (!isFiring) Fire();
        }

        internal Call Send(string reducer, string signature, byte[] arguments, bool isInput)
        {
            var call = new Call(reducer, signature, arguments, isInput);
            string? fault = HasEnded ? Reason
                : isInput && Status != ClientStatus.Connected ? "the link is down"
                : arguments.Length > Limits.ArgumentBytesMax ? "the arguments are longer than 512 KiB"
                : calls.Count + held.Count >= Limits.CallsWaitingMax ? $"{Limits.CallsWaitingMax} calls are waiting already"
                : null;
            if (fault != null)
            {
                call.Undelivered = CallResult.Failed(fault);
                // Nobody need poll a client that has ended.
                if (HasEnded) ((INotice)call).Fire();
                else Callbacks.Add(Stage.Results, call);
                return call;
            }
            calls.Add(call);
            if (Status == ClientStatus.Connected) calls.Flush(link!, clock.Told);
            return call;
        }

        internal void Unsubscribed(Subscription subscription)
        {
            Forget(subscription);
            if (!isFiring) Fire();
        }

        internal void Report(string error) => (Error ?? Console.Error.WriteLine)(error);

        private void Forget(Subscription subscription)
        {
            views.Remove(subscription.Number);
            if (Status != ClientStatus.Connected) return;
            w.Begin(Wire.Request.Unsubscribe).Number(subscription.Number);
            link!.Send(MessageClass.Reliable, w.Written);
        }

        private void Request(Subscription subscription)
        {
            w.Begin(Wire.Request.Subscribe).Number(subscription.Number);
            w.Raw(subscription.Query.Bytes);
            link!.Send(MessageClass.Reliable, w.Written);
        }

        /// <summary>Fires what is due, and then what those callbacks have caused by unsubscribing or closing.</summary>
        private void Fire()
        {
            isFiring = true;
            try
            {
                ClientStatus before;
                do
                {
                    before = Status;
                    if (held.Count > 0 && !IsBehind()) ReleaseHeld();
                    Callbacks.Fire();
                }
                while (Cache.Commit() || Status != before);
            }
            finally
            {
                isFiring = false;
            }
        }

        private void Finish(Call call, CallResult result)
        {
            call.Undelivered = result;
            if (result.IsCommitted || (held.Count > 0 && !call.IsInput)) held.Enqueue(call);
            else
            {
                if (!IsBehind()) ReleaseHeld();
                Callbacks.Add(Stage.Results, call);
            }
        }

        private void ReleaseHeld()
        {
            while (held.TryDequeue(out Call? call)) Callbacks.Add(Stage.Results, call);
        }

        private bool IsBehind()
        {
            foreach (Subscription subscription in views.Values)
            {
                if (subscription.IsBehind) return true;
            }
            return false;
        }

        private void Connect()
        {
            link = dial();
            w.Begin(resumeKey == null ? Wire.Request.Hello : Wire.Request.HelloAgain).Number(Protocol.Version);
            w.Text(world);
            w.Text(Token ?? "");
            if (resumeKey != null)
            {
                w.Block(resumeKey);
                calls.AskForReceipts(w);
            }
            link.Send(MessageClass.Reliable, w.Written);
        }

        private void Receive(Message message)
        {
            if (message.Kind == MessageClass.Goodbye)
            {
                if (Status == ClientStatus.Connected) retryMs = Limits.RetryMsMin;
                Lose(Encoding.UTF8.GetString(message.Body));
                return;
            }
            try
            {
                Apply(message);
            }
            catch (InvalidDataException error)
            {
                Lose($"the server sent a malformed message: {error.Message}");
            }
        }

        private void Lose(string reason)
        {
            link!.Dispose();
            (link, Reason) = (null, reason);
            if (Status == ClientStatus.Connected) Status = ClientStatus.Reconnecting;
            retryAt = now() + retryMs * jitter.Next(750, 1250);
            retryMs = Math.Min(2 * retryMs, Limits.RetryMsMax);
            calls.LinkLost();
            foreach (Subscription subscription in views.Values) subscription.LinkLost();
            Callbacks.Add(Stage.Status, () => Disconnected?.Invoke(reason));
        }

        private void End(ClientStatus status, string reason)
        {
            link?.Dispose();
            (link, Status, Reason) = (null, status, reason);
            calls.Abandon(reason);
            ReleaseHeld();
            if (status == ClientStatus.Rejected) Callbacks.Add(Stage.Status, () => Rejected?.Invoke(reason));
        }
    }
}
