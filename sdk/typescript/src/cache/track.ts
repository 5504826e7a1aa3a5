// The recent values of one row's latest-class floats, and the line between them.
//
// Times are ticks. The moment shown trails the present by a delay that changes only gradually, so
// it never goes back and never jumps.

import { approach } from "../clock.js";
import { UPDATE_GAP_TICKS_MAX } from "../limits.js";
import type { Value } from "../schema.js";
import type { Leaves } from "./layout.js";

/** Ticks by which the delay may change in a tick. */
const SLEW = 0.5;

export class Track {
  /** A tick and then the values, for each update that may still be shown. */
  private readonly samples: number[] = [];
  private readonly stride: number;
  private period = 1;
  private lastGap = Infinity;
  private delay = 2;
  private delaySince = 0;

  constructor(
    private readonly floats: readonly number[],
    tick: number,
    leaves: Leaves,
  ) {
    this.stride = floats.length + 1;
    this.push(tick, leaves);
  }

  add(tick: number, leaves: Leaves, now: number): void {
    const { samples, stride } = this;
    const last = samples.length - stride;
    const gap = tick - samples[last]!;
    if (gap <= 0) {
      this.floats.forEach((leaf, at) => (samples[last + 1 + at] = leaves[leaf] as number));
      return;
    }
    const shown = this.moment(now);
    if (gap <= UPDATE_GAP_TICKS_MAX) {
      // One long gap is a pause. Two in a row are a slower rate.
      this.period = Math.min(gap, this.lastGap);
      this.lastGap = gap;
    }
    if (gap > 2 * this.period) samples.push(tick - this.period, ...samples.slice(last + 1));
    // A row that had run out of updates goes on from where it stopped.
    const resumed = Math.min(shown, samples[samples.length - stride]!);
    this.delay = Math.min(now - resumed, 2 * UPDATE_GAP_TICKS_MAX);
    this.delaySince = now;
    this.push(tick, leaves);
    const oldest = Math.max(resumed, tick - 2 * UPDATE_GAP_TICKS_MAX);
    let spent = 0;
    while (samples[spent + stride]! <= oldest) spent += stride;
    if (spent > 0) samples.splice(0, spent);
  }

  /** The row's leaves as they are to be shown, unless those are the newest. */
  sample(now: number, newest: Leaves): Value[] | undefined {
    const { samples, stride, floats } = this;
    const moment = this.moment(now);
    if (samples.length === stride || moment >= samples[samples.length - stride]!) return;
    let at = 0;
    while (samples[at + stride]! <= moment) at += stride;
    const share = Math.max(0, (moment - samples[at]!) / (samples[at + stride]! - samples[at]!));
    const out = newest.slice();
    for (let float = 0; float < floats.length; float++) {
      const from = samples[at + 1 + float]!;
      const to = samples[at + stride + 1 + float]!;
      out[floats[float]!] = Number.isFinite(to - from) ? from + (to - from) * share : from;
    }
    return out;
  }

  private moment(now: number): number {
    return now - approach(this.delay, this.period + 1, (now - this.delaySince) * SLEW);
  }

  private push(tick: number, leaves: Leaves): void {
    this.samples.push(tick);
    for (const leaf of this.floats) this.samples.push(leaves[leaf] as number);
  }
}
