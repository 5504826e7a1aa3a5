// The server's time and the phase of its ticks, as seen from here. Local times are milliseconds.

import { ROUND_TRIPS_KEPT, TICK_PHASE_SNAP_MS, TICK_PHASE_WINDOW_MS } from "./limits.js";

export class ServerClock {
  private trips: { ms: number; offsetUs: number }[] = [];
  private offsetUs = (Date.now() - performance.now()) * 1000;
  private latestUs = -Infinity;
  /** The last time that the server has told. */
  told = 0n;
  /** The quickest of the last round trips. */
  roundTripMs: number | undefined;

  handleWelcome(now: number, time: bigint): void {
    // Until now it could only guess from this machine's clock, which binds it to nothing.
    if (this.told === 0n) this.latestUs = -Infinity;
    this.trips = [];
    this.told = time;
    this.offsetUs = Number(time) - (now - (this.roundTripMs ?? 0) / 2) * 1000;
  }

  handlePong(sent: number, now: number, time: bigint): void {
    this.told = time;
    this.trips.push({ ms: now - sent, offsetUs: Number(time) - (sent + now) * 500 });
    if (this.trips.length > ROUND_TRIPS_KEPT) this.trips.shift();
    const best = this.trips.reduce((a, b) => (b.ms <= a.ms ? b : a));
    this.roundTripMs = best.ms;
    this.offsetUs = best.offsetUs;
  }

  time(now: number): bigint {
    this.latestUs = Math.max(this.latestUs, Math.round(now * 1000 + this.offsetUs));
    return BigInt(this.latestUs);
  }
}

/** The share by which the tick clock runs fast or slow while it corrects itself. */
const SLEW = 0.05;

/** Which tick would be arriving now, if it came as promptly as the promptest of late. */
export class TickClock {
  /** When tick 0 would have come, by each recent arrival that no later one has beaten. */
  private readonly arrivals: { at: number; phase: number }[] = [];
  private from = Infinity;
  private to = Infinity;
  private since = 0;

  constructor(readonly tickMs: number) {}

  observe(now: number, tick: number): void {
    const { arrivals } = this;
    const phase = now - tick * this.tickMs;
    while (arrivals.length > 0 && arrivals.at(-1)!.phase >= phase) arrivals.pop();
    arrivals.push({ at: now, phase });
    while (arrivals[0]!.at < now - TICK_PHASE_WINDOW_MS) arrivals.shift();
    const [current, best] = [this.phase(now), arrivals[0]!.phase];
    this.from = Math.abs(best - current) < TICK_PHASE_SNAP_MS ? current : best;
    this.to = best;
    this.since = now;
  }

  tick(now: number): number {
    return (now - this.phase(now)) / this.tickMs;
  }

  private phase(now: number): number {
    return approach(this.from, this.to, (now - this.since) * SLEW);
  }
}

/** Goes from one number towards another, by no more than `step`. */
export function approach(from: number, to: number, step: number): number {
  step = Math.max(step, 0);
  return from < to ? Math.min(to, from + step) : Math.max(to, from - step);
}
