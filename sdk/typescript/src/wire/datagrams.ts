// Datagrams of latest-class values, and their acknowledgements.
//
// A WebSocket keeps order, so a datagram never overtakes the update that it needs. One that claims
// to is discarded, and the server sends its values again.

import { BLOCK_ENTITIES_MAX } from "../limits.js";
import { type Reader, Writer } from "./bytes.js";
import { UNRELIABLE } from "./requests.js";

/** What takes the blocks of one view. */
export interface LaneSink {
  applyLane(
    lane: number,
    handles: Int32Array,
    steps: Int32Array,
    count: number,
    tick: number,
  ): void;
}

const HANDLES = new Int32Array(BLOCK_ENTITIES_MAX);
const STEPS = new Int32Array(BLOCK_ENTITIES_MAX);

export class Datagrams {
  private lastSequence = 0;
  private newest = 0;
  private missing = 0n;
  private isAckOwed = false;

  /** Applies a datagram, and gives its tick unless it was late or early. */
  apply(
    reader: Reader,
    updateTick: number,
    find: (view: number, openings: number) => LaneSink | undefined,
  ): number | undefined {
    const [sequence, tick, lead] = [reader.number(), reader.number(), reader.number()];
    if (sequence <= this.lastSequence) return;
    this.lastSequence = sequence;
    if (tick - lead > updateTick) return;
    let sink: LaneSink | undefined;
    while (!reader.isEmpty) {
      const count = reader.number();
      if (count === 0) {
        sink = find(reader.number(), reader.number());
        continue;
      }
      if (count > BLOCK_ENTITIES_MAX) throw new Error(`a block has ${count} entities`);
      let mask = reader.wide();
      readColumn(reader, count, HANDLES);
      for (let lane = 0; mask > 0n; lane++, mask >>= 1n) {
        if (!(mask & 1n)) continue;
        readColumn(reader, count, STEPS);
        sink?.applyLane(lane, HANDLES, STEPS, count, tick);
      }
    }
    const gap = BigInt(Math.min(sequence - this.newest, 64));
    this.missing = BigInt.asUintN(64, (this.missing << gap) | ((1n << gap) - 2n));
    this.newest = sequence;
    this.isAckOwed = true;
    return tick;
  }

  takeAck(): Uint8Array | undefined {
    if (!this.isAckOwed) return;
    this.isAckOwed = false;
    return new Writer().byte(UNRELIABLE).number(this.newest).wide(this.missing).finish();
  }
}

function readColumn(reader: Reader, count: number, out: Int32Array): void {
  const base = reader.signed();
  const width = count === 1 ? 0 : reader.byte();
  if (width > 32) throw new Error(`a column is ${width} bits wide`);
  const packed = reader.take(Math.ceil((count * width) / 8));
  const mask = width === 32 ? -1 : ~(-1 << width);
  for (let at = 0, bit = 0; at < count; at++, bit += width) {
    let offset = 0;
    for (let got = -(bit & 7), from = bit >> 3; got < width; got += 8, from++) {
      offset |= got < 0 ? packed[from]! >> -got : packed[from]! << got;
    }
    out[at] = base + (offset & mask);
  }
}
