// A picture of each chunk's tiles, painted again when they or a neighbour's change.

import { tables } from "../game.js";
import type { Chunk } from "../generated/world.js";
import { CHUNK_TILES, VOID, WATER, WORLD_CHUNKS, landAt } from "../land.js";
import { type Pen, box, newPen, oval } from "./pen.js";

/** Hue, saturation and lightness, by the ground's name. */
const COLOURS = new Map<string | undefined, readonly [number, number, number]>([
  ["water", [201, 58, 50]],
  ["sand", [45, 55, 70]],
  ["grass", [96, 40, 47]],
  ["forest", [118, 31, 38]],
  ["rock", [30, 7, 47]],
  ["snow", [205, 30, 80]],
  ["dirt", [30, 36, 43]],
  ["paving", [42, 12, 62]],
  ["floor", [31, 45, 53]],
]);

const painted = new Map<number, HTMLCanvasElement>();

function forget({ id }: Chunk): void {
  for (const beside of [0, 1, -1, WORLD_CHUNKS, -WORLD_CHUNKS]) painted.delete(id + beside);
}
tables.chunk.onInsert(forget);
tables.chunk.onDelete(forget);
tables.chunk.onUpdate((chunk, old) => {
  if (chunk.tiles.some((tile, at) => tile !== old.tiles[at])) forget(chunk);
});

export function groundPicture(chunk: Chunk, tilePixels: number): HTMLCanvasElement {
  const known = painted.get(chunk.id);
  if (known?.width === CHUNK_TILES * tilePixels) return known;
  const pen = newPen(CHUNK_TILES * tilePixels);
  const [left, top] = [chunk.x - CHUNK_TILES / 2, chunk.y - CHUNK_TILES / 2];
  pen.scale(tilePixels, tilePixels);
  pen.translate(-left, -top);
  for (let y = top; y < top + CHUNK_TILES; y++) {
    for (let x = left; x < left + CHUNK_TILES; x++) paintTile(pen, chunk.space, x, y);
  }
  painted.set(chunk.id, pen.canvas);
  return pen.canvas;
}

function paintTile(pen: Pen, space: number, x: number, y: number): void {
  const land = landAt(space, { x, y });
  if (!land || land.ground === VOID) return;
  const name = tables.groundKind.by.id.find(land.ground)?.name;
  const [hue, saturation, lightness] = COLOURS.get(name) ?? [0, 0, 50];
  const noise = (salt: number): number =>
    Math.abs(Math.sin(x * 12.99 + y * 78.23 + salt) * 43758.5) % 1;
  const shade = (by: number): string =>
    `hsl(${hue} ${saturation}% ${lightness + land.height * 1.1 - 4 + by}%)`;
  box(pen, shade(noise(0) * 1.8), x, y, 1, 1, 0);

  if (name === "paving") {
    for (const at of [0, 1, 2, 3])
      box(
        pen,
        shade(3 + noise(at) * 4),
        x + 0.03 + (at % 2) / 2,
        y + 0.03 + (at >> 1) / 2,
        0.44,
        0.44,
        0.08,
      );
  } else if (name === "floor") {
    for (const at of [0, 0.33, 0.66]) box(pen, shade(-7), x, y + at, 1, 0.025, 0);
  } else {
    const [atX, atY] = [x + 0.15 + noise(1) * 0.6, y + 0.15 + noise(2) * 0.6];
    if (land.ground === WATER) box(pen, shade(8), atX - 0.1, atY, 0.3, 0.04);
    else if (name === "grass" && noise(3) < 0.07)
      oval(pen, noise(4) < 0.5 ? "#fff6d8" : "#f7d154", atX, atY, 0.06);
    else if (noise(3) < 0.5)
      for (const dx of [0, 0.09]) box(pen, shade(-6), atX + dx, atY - dx, 0.04, 0.1 + dx);
  }

  // A higher neighbour casts a shadow, and a cliff shows its face.
  for (const [dx, dy] of [
    [0, -1],
    [0, 1],
    [-1, 0],
    [1, 0],
  ] as const) {
    const other = landAt(space, { x: x + dx, y: y + dy });
    if (!other || other.ground <= WATER) continue;
    const rise = other.height - land.height;
    if (rise <= 0 && land.ground !== WATER) continue;
    const depth = (dy < 0 ? 0.16 : 0.06) * (rise > 1 ? 2.5 : 1);
    const colour = land.ground === WATER ? "#e8f6ff88" : rise > 1 ? "#4a3826" : "#0002";
    box(
      pen,
      colour,
      x + (dx > 0 ? 1 - depth : 0),
      y + (dy > 0 ? 1 - depth : 0),
      dx ? depth : 1,
      dy ? depth : 1,
      0,
    );
  }
}
