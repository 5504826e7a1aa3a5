// The clock and interpolation, in virtual time.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Track } from "../src/cache/track.ts";
import { ServerClock, TickClock } from "../src/clock.ts";

const TICK_MS = 50;
const FRAME_MS = 10;

/** What each frame shows of a row that is at `place(tick)`, and the newest value by then. */
function watch(
  seed: number,
  jitterMs: number,
  isSent: (tick: number) => boolean,
  place = (tick: number) => tick,
) {
  const random = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const [clock, track, frames] = [
    new TickClock(TICK_MS),
    new Track([0], 0, [0]),
    [] as { shown: number; newest: number }[],
  ];
  clock.observe(80, 0);
  let [tick, arrival, newest] = [1, 80 + TICK_MS, 0];
  for (let now = 80; now < 20_000; now += FRAME_MS) {
    for (
      ;
      arrival <= now;
      arrival = Math.max(arrival, 80 + ++tick * TICK_MS + random() * jitterMs)
    ) {
      if (!isSent(tick)) continue;
      clock.observe(arrival, tick);
      track.add(tick, [(newest = place(tick))], clock.tick(arrival));
    }
    frames.push({
      shown: (track.sample(clock.tick(now), [newest])?.[0] as number) ?? newest,
      newest,
    });
  }
  return frames;
}

/** In ticks of motion for each tick of time. */
const speeds = (frames: { shown: number }[]) =>
  frames.slice(1).map((it, at) => ((it.shown - frames[at]!.shown) * TICK_MS) / FRAME_MS);

test("jitter of under a tick does not show, near or far", () => {
  for (const period of [1, 4, 8]) {
    for (let seed = 0; seed < 20; seed++) {
      const frames = watch(seed, 45, (tick) => tick % period === 0).slice(200);
      const worst = Math.max(...speeds(frames).map((speed) => Math.abs(speed - 1)));
      assert(worst < 0.06, `seed ${seed}, period ${period}: the speed is off by ${worst}`);
      const delay = (20_000 - FRAME_MS - 80) / TICK_MS - frames.at(-1)!.shown;
      assert(Math.abs(delay - (period + 1)) < 1, `seed ${seed}, period ${period}: delay ${delay}`);
    }
  }
});

test("under stalls, loss and changing rates a row never goes back or past its newest value", () => {
  for (let seed = 0; seed < 50; seed++) {
    const frames = watch(
      seed,
      300,
      (tick) => tick % [1, 8, 4, 1][Math.floor(tick / 100) % 4]! === 0 && (tick + seed) % 13 > 0,
    );
    assert(
      speeds(frames).every((speed) => speed >= -1e-9),
      `seed ${seed}`,
    );
    assert(
      frames.every(({ shown, newest }) => shown <= newest),
      `seed ${seed}`,
    );
  }
});

test("a row that has stood still sets off with the short delay, and stops where it was told", () => {
  const frames = watch(
    0,
    0,
    (tick) => tick > 100 && tick <= 110,
    (tick) => tick - 100,
  );
  const atTick = (tick: number) => frames[(tick * TICK_MS) / FRAME_MS]!.shown;
  assert.deepEqual([100, 107, 113, 300].map(atTick), [0, 5, 10, 10]);
});

test("server time follows the quickest of the last 8 round trips, and never goes back", () => {
  const clock = new ServerClock();
  clock.handleWelcome(0, 1_000_000n);
  clock.handlePong(0, 20, 1_010_000n);
  for (let ping = 0; ping < 7; ping++) clock.handlePong(100, 500, 1_110_000n);
  assert.deepEqual([clock.roundTripMs, clock.time(600)], [20, 1_600_000n]);
  clock.handlePong(100, 500, 1_110_000n);
  assert.deepEqual(
    [clock.roundTripMs, clock.time(610), clock.time(800)],
    [400, 1_600_000n, 1_610_000n],
  );
});
