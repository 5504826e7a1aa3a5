// Keys and the pointer, turned into steps and calls on each frame.

import type { Errand } from "./errands.js";
import { type Point, attempt, distance, myEntity, myPosition, tables, world } from "./game.js";
import { findWay, isOpen } from "./land.js";

/** A fast display sends no more steps than this allows. */
const STEP_SECONDS_MIN = 1 / 70;
/** A longer frame counts as this long. */
const STEP_SECONDS_MAX = 0.2;
/** An action waits for this much stamina, which is enough for any. */
const STAMINA_MIN = 10;

const keys = new Set<string>();
let errand: Errand | undefined;
let way: Point[] = [];
let isActing = false;
let unspentSeconds = 0;

export const currentErrand = (): Errand | undefined => errand;

export function start(next: Errand | undefined): void {
  [errand, way] = [next, []];
}

export function listenToKeys(): void {
  onkeydown = (event) => {
    if (!(event.target instanceof HTMLInputElement)) keys.add(event.code);
  };
  onkeyup = (event) => keys.delete(event.code);
  onblur = () => keys.clear();
}

export function play(seconds: number): void {
  const at = myPosition();
  const speed = world.identity && tables.walker.by.identity.find(world.identity)?.speed;
  if (!at || !speed || world.status !== "connected") return;
  unspentSeconds += seconds;
  if (unspentSeconds < STEP_SECONDS_MIN) return;
  const length = speed * Math.min(unspentSeconds, STEP_SECONDS_MAX);
  unspentSeconds = 0;

  const key = (...codes: string[]): number => Number(codes.some((code) => keys.has(code)));
  const dx = key("KeyD", "ArrowRight") - key("KeyA", "ArrowLeft");
  const dy = key("KeyS", "ArrowDown") - key("KeyW", "ArrowUp");
  if (dx || dy) {
    start(undefined);
    const share = length / Math.hypot(dx, dy);
    return void step(at, { x: at.x + dx * share, y: at.y + dy * share });
  }

  const goal = errand?.place();
  if (!errand || !goal) return start(undefined);
  const range = errand.range ?? (tables.world.rows()[0]?.reach ?? 0) * 0.7;
  if (distance(at, goal) <= range) return act(errand);
  const end = way.at(-1);
  if (!end || distance(end, goal) > range + 1) way = findWay(at.space, at, goal, range - 0.05);
  const next = way[0];
  if (!next) return act(errand);
  const share = Math.min(1, length / distance(at, next));
  const to = { x: at.x + (next.x - at.x) * share, y: at.y + (next.y - at.y) * share };
  if (share === 1) way.shift();
  if (!step(at, to)) way = [];
}

/** Walks to a point, or slides along whatever is in the way. Says whether it moved. */
function step(from: Point & { readonly space: number }, to: Point): boolean {
  const open = (a: Point, b: Point): boolean => isOpen(from.space, a, b);
  const [across, down] = [
    { x: to.x, y: from.y },
    { x: from.x, y: to.y },
  ];
  const slides = [across, down].filter((side) => open(from, side));
  const isClear = slides.length === 2 && slides.every((side) => open(side, to));
  const chosen = isClear ? to : slides.find((side) => distance(from, side) > 0);
  // The module's own `walk` runs here at once, so the step shows in this frame.
  if (chosen) void world.input.walk(chosen.x, chosen.y);
  return chosen !== undefined;
}

function act(now: Errand): void {
  const vitals = tables.vitals.by.entity.find(myEntity());
  if (isActing || !vitals) return;
  if (vitals.readyAt > world.serverTime() || (now.repeats && vitals.stamina < STAMINA_MIN)) return;
  const called = now.act?.();
  if (!called || !now.repeats) start(undefined);
  if (!called) return;
  isActing = true;
  void attempt(called).then((hasCommitted) => {
    isActing = false;
    if (!hasCommitted && errand === now) start(undefined);
  });
}
