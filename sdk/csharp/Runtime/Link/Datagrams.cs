#nullable enable
using System;
using System.Collections.Generic;
using Worldkeep.Wire;

namespace Worldkeep
{
    /// <summary>Unpacks one connection's datagrams into its views, and acknowledges them.</summary>
    internal sealed class Datagrams
    {
        private readonly int[] column = new int[Limits.BlockEntitiesMax];
        private readonly Entity?[] entities = new Entity?[Limits.BlockEntitiesMax];
        private ulong lastSeen;
        private ulong newest;
        private ulong missing;
        private bool owesAcknowledgement;
        private long acknowledgementDue;

        /// <summary>Returns the datagram's tick, or null if it is late or early and so left for the server to repeat.</summary>
        public uint? Apply(Reader r, uint updateTick, Dictionary<uint, Subscription> views)
        {
            var (sequence, tick, behind) = (r.Number(), r.Number32(), r.Number32());
            if (behind > tick) throw Reader.Invalid("needed tick");
            if (sequence <= lastSeen) return null;
            lastSeen = sequence;
            if (tick - behind > updateTick) return null;

            View? view = null;
            while (!r.IsEmpty)
            {
                uint count = r.Number32();
                if (count > Limits.BlockEntitiesMax) throw Reader.Invalid("size of block");
                if (count > 0)
                {
                    ApplyBlock(r, view, (int)count, tick);
                    continue;
                }
                var (number, openings) = (r.Number32(), r.Number32());
                view = views.TryGetValue(number, out Subscription? found) && found.Openings == openings ? found.View : null;
            }

            ulong gap = sequence - newest;
            missing = gap >= 64 ? ~1UL : (missing << (int)gap) | (((1UL << (int)gap) - 1) & ~1UL);
            (newest, owesAcknowledgement) = (sequence, true);
            return tick;
        }

        public void Acknowledge(ILink link, Writer w, long now)
        {
            if (!owesAcknowledgement || now < acknowledgementDue) return;
            (owesAcknowledgement, acknowledgementDue) = (false, now + Limits.AcknowledgeMsMin * 1000);
            w.Clear().Number(newest);
            w.Number(missing);
            link.Send(MessageClass.Unreliable, w.Written);
        }

        private void ApplyBlock(Reader r, View? view, int count, uint tick)
        {
            ulong lanes = r.Number();
            ReadColumn(r, count);
            for (int at = 0; at < count; at++) entities[at] = view?.Reach((uint)column[at], tick);
            for (int lane = 0; lanes != 0; lane++, lanes >>= 1)
            {
                if ((lanes & 1) == 0) continue;
                ReadColumn(r, count);
                view?.SetLane(lane, entities.AsSpan(0, count), column);
            }
            Array.Clear(entities, 0, count);
        }

        private void ReadColumn(Reader r, int count)
        {
            uint zigzag = r.Number32();
            int start = (int)(zigzag >> 1) ^ -(int)(zigzag & 1);
            int width = count == 1 ? 0 : r.U8();
            if (width > 32) throw Reader.Invalid("width of column");
            ReadOnlySpan<byte> packed = r.Take((count * width + 7) / 8);
            ulong bits = 0;
            for (int at = 0, held = 0, next = 0; at < count; at++, held -= width, bits >>= width)
            {
                for (; held < width; held += 8) bits |= (ulong)packed[next++] << held;
                column[at] = start + (int)(bits & ((1UL << width) - 1));
            }
        }
    }
}
