#nullable enable
using System;
using System.Collections.Generic;

namespace Worldkeep
{
    /// <summary>Where a subscription stands.</summary>
    public enum SubscriptionStatus
    {
        /// <summary>Its rows are on their way, for the first time or after a lost link or a publish.</summary>
        Pending,

        /// <summary>Its rows are all there.</summary>
        Ready,

        /// <summary>It has ended, for <see cref="Subscription.Reason"/>.</summary>
        Refused,

        /// <summary>The game has ended it.</summary>
        Closed,
    }

    /// <summary>A standing query. Whole rows go to the cache, and the result of any query is in <see cref="Rows"/>.</summary>
    public sealed class Subscription
    {
        private readonly Client client;

        /// <summary>Rows from before a lost link or a publish, kept in the cache until the new view is ready.</summary>
        private readonly Dictionary<Slot, Holding> stale = new Dictionary<Slot, Holding>();

        /// <summary>The last view that was ready.</summary>
        private View? shown;

        internal Subscription(Client client, Query query) => (this.client, Query) = (client, query);

        /// <summary>Its rows are all there. This fires again after each lost link.</summary>
        public event Action? Ready;

        /// <summary>It has ended, for this reason, and its rows have left the cache.</summary>
        public event Action<string>? Refused;

        /// <summary>The server has changed <see cref="Rows"/>.</summary>
        public event Action? Changed;

        /// <summary>An event, from a query of an event table.</summary>
        public event Action<ResultRow>? Emitted;

        /// <summary>The server dropped this many events, because the client was slow to read.</summary>
        public event Action<ulong>? EventsMissed;

        /// <summary>Where it stands.</summary>
        public SubscriptionStatus Status { get; private set; }

        /// <summary>Why it was refused, or null.</summary>
        public string? Reason { get; private set; }

        /// <summary>The names of the result's columns, once it has been ready.</summary>
        public Items<string> Columns => shown?.Result.Names ?? default(Items<string>);

        /// <summary>The result, in the query's order. It is built when first read after a change.</summary>
        public Items<ResultRow> Rows => shown?.Rows ?? default(Items<ResultRow>);

        internal Query Query { get; }
        internal uint Number { get; set; }
        internal uint Openings { get; private set; }
        internal View? View { get; private set; }

        /// <summary>Whether the cache shows it as it was some time ago.</summary>
        internal bool IsBehind => Status == SubscriptionStatus.Pending && (shown != null || stale.Count > 0);

        private bool HasEnded => Status == SubscriptionStatus.Refused || Status == SubscriptionStatus.Closed;

        /// <summary>Ends it. Rows that only it holds leave the cache, at once or after the callbacks now firing.</summary>
        public void Unsubscribe()
        {
            if (HasEnded) return;
            End(SubscriptionStatus.Closed);
            client.Unsubscribed(this);
        }

        internal void LinkLost()
        {
            Retire();
            Openings = 0;
        }

        internal void Open(View view)
        {
            Retire();
            (View, Openings) = (view, Openings + 1);
        }

        internal void BecomeReady()
        {
            ReleaseStale();
            View? before = shown;
            (shown, Status) = (View, SubscriptionStatus.Ready);
            // The game may be adding its handlers in a callback of this same message, so they are read late.
            Later(Stage.Subscriptions, () =>
            {
                if (Changed != null && shown != null && (before == null || !before.HasRowsOf(shown))) Changed();
            });
            Later(Stage.Subscriptions, () => Ready?.Invoke());
            View!.HasChanged = false;
        }

        /// <summary>Called once a message is applied.</summary>
        internal void ReportChange()
        {
            if (View == null || View != shown || !View.HasChanged) return;
            View.HasChanged = false;
            if (Changed != null) Later(Stage.Subscriptions, () => Changed?.Invoke());
        }

        internal void Emit(ArraySegment<byte> row)
        {
            View!.Emit(row);
            if (Emitted != null) Emit(View.Result.OfEvent(row));
        }

        internal void Missed(ulong count) => Later(Stage.Events, () => EventsMissed?.Invoke(count));

        internal void Refuse(string reason)
        {
            End(SubscriptionStatus.Refused);
            Reason = reason;
            Later(Stage.Subscriptions, () =>
            {
                if (Refused != null) Refused(reason);
                else client.Report($"a subscription was refused: {reason}");
            });
        }

        private void Emit(ResultRow row) => Later(Stage.Events, () => Emitted?.Invoke(row));

        private void Later(Stage stage, Action action) => client.Callbacks.Add(stage, () =>
        {
            if (Status != SubscriptionStatus.Closed) action();
        });

        private void End(SubscriptionStatus status)
        {
            Retire();
            ReleaseStale();
            (shown, Status) = (null, status);
        }

        private void Retire()
        {
            Status = SubscriptionStatus.Pending;
            if (View == null) return;
            client.Cache.Place();
            foreach (Holding holding in View.Holdings())
            {
                Slot slot = holding.Slot!;
                // One for each row is enough, however often the link is lost before a view is ready.
                if (stale.TryGetValue(slot, out Holding? older)) older.Release();
                holding.IsStale = true;
                stale[slot] = holding;
            }
            View = null;
        }

        private void ReleaseStale()
        {
            foreach (Holding holding in stale.Values) holding.Release();
            stale.Clear();
            stale.TrimExcess();
        }
    }
}
