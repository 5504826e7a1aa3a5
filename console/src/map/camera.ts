// Which part of a space the map shows. As on the screen, y grows downwards.

export interface Box {
  x0: number;
  y0: number;
  x1: number;
  y1: number;
}

export function contains(outer: Box, inner: Box): boolean {
  return (
    outer.x0 <= inner.x0 && outer.y0 <= inner.y0 && outer.x1 >= inner.x1 && outer.y1 >= inner.y1
  );
}

/** A cell is shown at between these sizes, in pixels. */
const [CELL_PX_MIN, CELL_PX_MAX] = [1e-6, 4000];
/** The least that `fit` shows, in cells. */
const FIT_CELLS_MIN = 12;

export class Camera {
  x = 0;
  y = 0;
  /** Pixels for each unit of the world. */
  scale: number;
  width = 1;
  height = 1;

  constructor(readonly cell: number) {
    this.scale = 32 / cell;
  }

  screenX(x: number): number {
    return (x - this.x) * this.scale + this.width / 2;
  }

  screenY(y: number): number {
    return (y - this.y) * this.scale + this.height / 2;
  }

  worldAt(left: number, top: number): [x: number, y: number] {
    const { x, y, scale, width, height } = this;
    return [x + (left - width / 2) / scale, y + (top - height / 2) / scale];
  }

  /** What is in sight, or with `factor` that much more of each side. */
  box(factor = 1): Box {
    const [dx, dy] = [this.width, this.height].map((side) => (factor * side) / 2 / this.scale);
    return { x0: this.x - dx!, y0: this.y - dy!, x1: this.x + dx!, y1: this.y + dy! };
  }

  pan(right: number, down: number): void {
    this.x -= right / this.scale;
    this.y -= down / this.scale;
  }

  /** The point under `left` and `top` stays there. */
  zoom(factor: number, left = this.width / 2, top = this.height / 2): void {
    const [x, y] = this.worldAt(left, top);
    this.scale = Math.min(
      Math.max(this.scale * factor, CELL_PX_MIN / this.cell),
      CELL_PX_MAX / this.cell,
    );
    this.pan(left - this.screenX(x), top - this.screenY(y));
  }

  fit({ x0, y0, x1, y1 }: Box): void {
    const side = (length: number) => Math.max(length * 1.1, FIT_CELLS_MIN * this.cell);
    [this.x, this.y] = [(x0 + x1) / 2, (y0 + y1) / 2];
    this.zoom(Math.min(this.width / side(x1 - x0), this.height / side(y1 - y0)) / this.scale);
  }

  /** The side of the least square of 1, 2, 4... cells that is at least `pixels` wide. */
  block(pixels: number): number {
    return this.cell * 2 ** Math.max(0, Math.ceil(Math.log2(pixels / (this.cell * this.scale))));
  }
}
