// Cell load: how many rows are in each cell or, from far away, in each square of cells.

import type { Dot } from "./crowd.js";

export interface Load {
  /** The side of a square. */
  block: number;
  squares: [column: number, row: number, rows: number][];
}

export function loadOf(dots: Iterable<Dot>, block: number): Load {
  const squares = new Map<number, Load["squares"][number]>();
  for (const { shownX, shownY } of dots) {
    const [column, row] = [Math.floor(shownX / block), Math.floor(shownY / block)];
    // The squares near the view are far fewer than this each way.
    const key = (column & 0x7fff) | ((row & 0x7fff) << 15);
    const square = squares.get(key);
    if (square) square[2]++;
    else squares.set(key, [column, row, 1]);
  }
  return { block, squares: [...squares.values()] };
}

export function heaviest({ squares }: Load): number {
  return squares.reduce((most, square) => Math.max(most, square[2]), 0);
}
