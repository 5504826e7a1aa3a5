// Drawing one frame of the map.

import { COLOURS } from "../chart.js";
import { whole } from "../format.js";
import type { Camera } from "./camera.js";
import type { Crowd, Dot } from "./crowd.js";
import { type Load, heaviest } from "./load.js";

type Pen = CanvasRenderingContext2D;

export interface Scene {
  camera: Camera;
  crowd: Crowd;
  load?: Load;
  names: Map<string, string>;
  chosen?: Dot;
}

/** Past this many, dots are squares, which cost far less. */
const ROUND_DOTS_MAX = 5000;
const FONT = "11px system-ui, sans-serif";

function paintLoad(pen: Pen, camera: Camera, load: Load): void {
  const side = load.block * camera.scale;
  const most = Math.max(heaviest(load), 8);
  for (const [column, row, rows] of load.squares) {
    const [left, top] = [camera.screenX(column * load.block), camera.screenY(row * load.block)];
    if (left > camera.width || top > camera.height || left < -side || top < -side) continue;
    pen.globalAlpha = 0.04 + (0.5 * rows) / most;
    pen.fillStyle = rows > most * 0.75 ? "#f08a5d" : "#4a86e8";
    pen.fillRect(left, top, side, side);
    if (side < 44 || rows < 2) continue;
    pen.globalAlpha = 0.6;
    pen.fillStyle = "#dfe6ee";
    pen.fillText(whole(rows), left + 5, top + 14);
  }
  pen.globalAlpha = 1;
}

/** The cells' edges, and the coordinates of some along the top and the left. */
function paintGrid(pen: Pen, camera: Camera): void {
  const { x0, y0, x1, y1 } = camera.box();
  const [fine, coarse] = [camera.block(14), camera.block(110)];
  const each = (from: number, to: number, step: number, draw: (at: number) => void) => {
    const first = Math.ceil(from / step);
    for (let n = 0; n <= (to - from) / step; n++) draw((first + n) * step);
  };
  for (const [step, colour] of [
    [fine, "#141b24"],
    [coarse, "#1f2935"],
  ] as const) {
    pen.fillStyle = colour;
    each(x0, x1, step, (x) => pen.fillRect(Math.round(camera.screenX(x)), 0, 1, camera.height));
    each(y0, y1, step, (y) => pen.fillRect(0, Math.round(camera.screenY(y)), camera.width, 1));
  }
  pen.fillStyle = "#6b788a";
  const label = (at: number) => `${Number(at.toPrecision(7))}`;
  each(x0, x1, coarse, (x) => pen.fillText(label(x), camera.screenX(x) + 4, 13));
  each(y0, y1, coarse, (y) => pen.fillText(label(y), 4, camera.screenY(y) + 13));
}

export function paint(pen: Pen, { camera, crowd, load, names, chosen }: Scene): void {
  const { width, height, scale, cell } = camera;
  pen.fillStyle = "#0c1117";
  pen.fillRect(0, 0, width, height);
  pen.font = FONT;
  paintGrid(pen, camera);
  if (load) paintLoad(pen, camera, load);

  const usual = Math.min(Math.max((cell * scale) / 10, 1.5), 5);
  const sizeOf = (dot: Dot) => (dot.radius > 0 ? Math.max(dot.radius * scale, 1.5) : usual);
  const isRound = crowd.dots.size <= ROUND_DOTS_MAX;
  for (const dot of crowd.dots.values()) {
    const x = camera.screenX(dot.shownX);
    const y = camera.screenY(dot.shownY);
    const size = sizeOf(dot);
    if (x < -size || y < -size || x > width + size || y > height + size) continue;
    if (isRound) {
      pen.fillStyle = COLOURS[dot.hash % COLOURS.length]!;
      pen.beginPath();
      pen.arc(x, y, size, 0, 2 * Math.PI);
      pen.fill();
    } else {
      pen.fillStyle = COLOURS[0]!;
      pen.fillRect(x - 1, y - 1, 2, 2);
    }
  }

  pen.fillStyle = "#dfe6ee";
  for (const [id, name] of names) {
    const dot = crowd.dots.get(id);
    if (!dot) continue;
    pen.fillText(
      name,
      camera.screenX(dot.shownX) + sizeOf(dot) + 6,
      camera.screenY(dot.shownY) + 4,
    );
  }
  if (chosen) {
    pen.strokeStyle = "#fff";
    pen.lineWidth = 2;
    pen.beginPath();
    const [x, y] = [camera.screenX(chosen.shownX), camera.screenY(chosen.shownY)];
    pen.arc(x, y, sizeOf(chosen) + 4, 0, 2 * Math.PI);
    pen.stroke();
  }
}
