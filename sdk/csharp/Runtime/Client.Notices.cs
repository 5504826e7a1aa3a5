#nullable enable
using System;
using System.Linq;
using Worldkeep.Wire;

namespace Worldkeep
{
    // Applies the server's messages. Nothing here runs the game's code: it only makes callbacks due.
    public partial class Client
    {
        private readonly Reader r = new Reader();
        private Datagrams datagrams = new Datagrams();
        private uint updateTick;

        /// <summary>The subscription that notices are about, or null if it has ended.</summary>
        private Subscription? current;

        private void Apply(Message message)
        {
            r.Over(message.Body);
            current = null;
            if (message.Kind == MessageClass.Reliable)
            {
                while (!r.IsEmpty && link != null) ApplyNotice((Notice)r.U8(), message.Arrived);
                if (Status == ClientStatus.Connected) calls.Flush(link!, clock.Told);
            }
            else if (Status == ClientStatus.Connected && datagrams.Apply(r, updateTick, views) is uint tick)
            {
                Cache.At(tick, message.Arrived);
            }
            foreach (Subscription subscription in views.Values) subscription.ReportChange();
        }

        private void ApplyNotice(Notice kind, long arrived)
        {
            bool mayComeFirst = kind == Notice.Welcome || kind == Notice.Rejected || kind >= Protocol.FirstSkippable;
            if (Status == ClientStatus.Connected ? kind == Notice.Welcome : !mayComeFirst) throw Reader.Invalid("order of notices");
            switch (kind)
            {
                case Notice.Welcome:
                    Welcome(arrived);
                    break;
                case Notice.Rejected:
                    End(ClientStatus.Rejected, r.Text());
                    break;
                case Notice.Committed:
                    var (call, _) = (r.Number(), r.Number());
                    calls.Answer(call, CallResult.Committed);
                    break;
                case Notice.Failed:
                    calls.Answer(r.Number(), CallResult.Failed(r.Text()));
                    break;
                case Notice.Update:
                    (updateTick, _) = (r.Number32(), r.Number());
                    Cache.At(updateTick, arrived);
                    break;
                case Notice.Pong:
                    clock.Pong((long)r.Number(), r.I64(), arrived);
                    break;
                case Notice.In:
                    views.TryGetValue(r.Number32(), out current);
                    break;
                case Notice.Opened:
                    var (opened, tables) = (r.Number32(), r.Text());
                    if (views.TryGetValue(opened, out Subscription? subscription)) subscription.Open(new View(Cache, tables));
                    break;
                case Notice.Refused:
                    var (refused, reason) = (r.Number32(), r.Text());
                    if (views.Remove(refused, out subscription)) subscription.Refuse(reason);
                    if (current == subscription) current = null;
                    break;
                case Notice.Announcement:
                    Announce(new Reader().Over(r.Block()), arrived);
                    break;
                case >= Protocol.FirstSkippable:
                    r.Block();
                    break;
                default:
                    ApplyToView(kind);
                    break;
            }
        }

        private void ApplyToView(Notice kind)
        {
            View? view = current == null ? null : current.View ?? throw Reader.Invalid("view: it is not open");
            switch (kind)
            {
                case Notice.Put:
                    var (handle, bytes) = (r.Number32(), r.Block());
                    view?.Put(handle, bytes, updateTick);
                    break;
                case Notice.Patch:
                    var (patched, table, changes) = (r.Number32(), r.Number32(), r.Block());
                    view?.Patch(patched, table, changes);
                    break;
                case Notice.Drop:
                    handle = r.Number32();
                    view?.Drop(handle);
                    break;
                case Notice.Event:
                    bytes = r.Block();
                    current?.Emit(bytes);
                    break;
                case Notice.EventsMissed:
                    ulong count = r.Number();
                    current?.Missed(count);
                    break;
                case Notice.Columns:
                    string columns = r.Text();
                    view?.SetColumns(columns);
                    break;
                case Notice.Ready when view?.Misfit is string misfit:
                    Forget(current!);
                    current!.Refuse(misfit);
                    current = null;
                    break;
                case Notice.Ready:
                    current?.BecomeReady();
                    break;
                default:
                    throw Reader.Invalid("kind of notice");
            }
        }

        private void Announce(Reader body, long arrived)
        {
            var (text, restart) = (body.Text(), body.Number());
            if (restart > uint.MaxValue + 1UL) throw Reader.Invalid("time until a restart");
            // The message may have waited through a loading screen.
            Duration Left() => new Duration(Math.Max(0, arrived + 1000 * ((long)restart - 1) - now()));
            Callbacks.Add(Stage.Status, () => Announced?.Invoke(new Announcement(text, restart == 0 ? null : Left())));
        }

        private void Welcome(long arrived)
        {
            if (r.Number() != Protocol.Version) throw Reader.Invalid("version");
            var (token, identity, tickMs, time, key) = (r.Text(), r.Identity(), r.Number32(), r.I64(), r.Block().ToArray());
            // The key changes only together with the receipts, so that no call is ever asked about under the wrong one.
            if (resumeKey != null)
            {
                if ((Notice)r.U8() != Notice.Receipts) throw Reader.Invalid("welcome: it has no receipts");
                r.Number();
                calls.Resume(r.Block());
            }
            (Status, Reason, Identity, resumeKey) = (ClientStatus.Connected, null, identity, key);
            if (token.Length > 0) Token = token;
            (datagrams, updateTick) = (new Datagrams(), 0);
            clock.Welcome(time, arrived);
            Cache.Ticks.Restart(tickMs);
            foreach (Subscription subscription in views.Values.OrderBy(each => each.Number)) Request(subscription);
            if (unsavedIn is ITokenStore store) Callbacks.Add(Stage.Status, () => store.Save(token));
            unsavedIn = null;
            Callbacks.Add(Stage.Status, () => Connected?.Invoke());
        }
    }
}
