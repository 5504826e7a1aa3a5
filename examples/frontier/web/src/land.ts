// Reading tiles out of chunks, and finding a way across them.
//
// This only steers. Whether a step stands is up to the module's `walk`, here and on the server.

import { OUTDOORS, type Point, distance, tables } from "./game.js";

export const CHUNK_TILES = 16;
export const WORLD_CHUNKS = 64;
export const VOID = 0;
export const WATER = 1;
/** More than all the tiles in sight. */
const SEARCH_TILES_MAX = 2000;
const SIDES = [
  [1, 0],
  [-1, 0],
  [0, 1],
  [0, -1],
] as const;

export interface Land {
  readonly ground: number;
  readonly height: number;
  readonly isBlocked: boolean;
}

export const middleOf = ({ x, y }: Point): Point => ({
  x: Math.floor(x) + 0.5,
  y: Math.floor(y) + 0.5,
});

export function landAt(space: number, { x, y }: Point): Land | undefined {
  const [column, row] = [Math.floor(x / CHUNK_TILES), Math.floor(y / CHUNK_TILES)];
  const side = space === OUTDOORS ? WORLD_CHUNKS : 1;
  if (Math.min(column, row) < 0 || Math.max(column, row) >= side) return undefined;
  const id = space === OUTDOORS ? row * side + column : WORLD_CHUNKS ** 2 + space;
  const chunk = tables.chunk.by.id.find(id);
  if (!chunk) return undefined;
  const at = (Math.floor(y) % CHUNK_TILES) * CHUNK_TILES + (Math.floor(x) % CHUNK_TILES);
  const [tile, bits] = [chunk.tiles[at]!, chunk.blocked[at >> 3]!];
  return { ground: tile % 16, height: tile >> 4, isBlocked: ((bits >> (at % 8)) & 1) === 1 };
}

/** Whether a step along one axis looks possible. */
export function isOpen(space: number, from: Point, to: Point): boolean {
  if (distance(middleOf(from), middleOf(to)) === 0) return true;
  const [here, there] = [landAt(space, from), landAt(space, to)];
  if (!here || !there || there.isBlocked || there.ground <= WATER) return false;
  return Math.abs(here.height - there.height) <= 1;
}

/** The middles of the tiles on a shortest way to within `range` of `goal`, or as near as can be. */
export function findWay(space: number, from: Point, goal: Point, range: number): Point[] {
  type Step = Point & { readonly before?: Step };
  const steps: Step[] = [middleOf(from)];
  const seen = new Set<string>();
  let best = steps[0]!;
  for (const step of steps) {
    if (distance(step, goal) < distance(best, goal)) best = step;
    if (distance(best, goal) <= range || steps.length > SEARCH_TILES_MAX) break;
    for (const [dx, dy] of SIDES) {
      const next = { x: step.x + dx, y: step.y + dy, before: step };
      const key = `${next.x} ${next.y}`;
      if (seen.has(key) || !isOpen(space, step, next)) continue;
      seen.add(key);
      steps.push(next);
    }
  }
  const way: Point[] = [];
  for (let step: Step = best; step.before; step = step.before) way.unshift(step);
  return way;
}
