#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>
    /// Calls that have no result yet. They leave in the order made, and one is sent again only when the
    /// server's receipts say that it had no effect.
    /// </summary>
    internal sealed class CallQueue
    {
        private readonly Writer w = new Writer();
        private readonly Dictionary<string, uint> declared = new Dictionary<string, uint>();
        private readonly Dictionary<ulong, Call> sent = new Dictionary<ulong, Call>();

        /// <summary>The calls that took a receipt number, from the oldest unanswered one on.</summary>
        private readonly Queue<Call> receipted = new Queue<Call>();
        private readonly Action<Call, CallResult> finish;
        private Queue<Call> unsent = new Queue<Call>();
        private ulong nextNumber;
        private ulong firstReceipt;

        public CallQueue(Action<Call, CallResult> finish) => this.finish = finish;

        public int Count => unsent.Count + sent.Count;

        public void Add(Call call) => unsent.Enqueue(call);

        public void Flush(ILink link, long serverTime)
        {
            while (unsent.TryPeek(out Call? call) && (call.IsInput || receipted.Count < Limits.ReceiptsUnansweredMax))
            {
                if (!declared.TryGetValue(call.Reducer, out uint reducer))
                {
                    declared[call.Reducer] = reducer = (uint)declared.Count;
                    w.Begin(Request.Declare).Text(call.Reducer);
                    w.Text(call.Signature);
                    link.Send(MessageClass.Reliable, w.Written);
                }
                w.Begin(call.IsInput ? Request.Call : Request.CallWithReceipt).Number(reducer);
                w.Block(call.Arguments);
                link.Send(MessageClass.Reliable, w.Written);
                sent[nextNumber++] = unsent.Dequeue();
                call.SentAfter = serverTime;
                if (!call.IsInput) receipted.Enqueue(call);
            }
        }

        public void Answer(ulong number, CallResult result)
        {
            if (!sent.Remove(number, out Call? call)) throw Reader.Invalid("number of a call");
            Finish(call, result);
            for (; receipted.TryPeek(out Call? oldest) && oldest.IsAnswered; firstReceipt++) receipted.Dequeue();
        }

        /// <summary>Ends the inputs. Calls wait for the receipts.</summary>
        public void LinkLost()
        {
            foreach (var input in sent.Where(each => each.Value.IsInput).OrderBy(each => each.Key).ToList())
            {
                Answer(input.Key, CallResult.Unknown("the link was lost"));
            }
            foreach (Call input in unsent.Where(call => call.IsInput)) Finish(input, CallResult.Failed("the link is down"));
            unsent = new Queue<Call>(unsent.Where(call => !call.IsInput));
        }

        /// <summary>Writes the end of a "hello again".</summary>
        public void AskForReceipts(Writer hello)
        {
            hello.Number(receipted.Count == 0 ? 0 : firstReceipt);
            hello.Number((ulong)receipted.Count);
            hello.I64(receipted.Count == 0 ? 0 : receipted.Peek().SentAfter);
        }

        /// <summary>Starts on a new connection, given a byte for each call that was asked about.</summary>
        public void Resume(ReadOnlySpan<byte> receipts)
        {
            if (receipts.Length != receipted.Count) throw Reader.Invalid("count of receipts");
            foreach (byte receipt in receipts)
            {
                if (receipt > 3) throw Reader.Invalid("receipt");
            }
            var again = new List<Call>();
            foreach (byte receipt in receipts)
            {
                Call call = receipted.Dequeue();
                if (call.IsAnswered) continue;
                if (receipt == 0) again.Add(call);
                else if (receipt == 1) Finish(call, CallResult.Committed);
                else if (receipt == 2) Finish(call, CallResult.Failed("it failed, and the reason was lost with the link"));
                else Finish(call, CallResult.Unknown("the client was away for too long"));
            }
            unsent = new Queue<Call>(again.Concat(unsent));
            (nextNumber, firstReceipt) = (0, 0);
            sent.Clear();
            declared.Clear();
        }

        /// <summary>Ends every call, for a client that will not connect again.</summary>
        public void Abandon(string reason)
        {
            foreach (var call in sent.OrderBy(each => each.Key)) Finish(call.Value, CallResult.Unknown(reason));
            foreach (Call call in unsent) Finish(call, CallResult.Failed(reason));
            sent.Clear();
            unsent.Clear();
            receipted.Clear();
        }

        private void Finish(Call call, CallResult result)
        {
            call.IsAnswered = true;
            finish(call, result);
        }
    }
}
