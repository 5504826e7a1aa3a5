// The small pictures on buttons: items and tools, by name.

import { type Drawing, type Pen, box, newPen, oval, shape } from "./pen.js";
import { drawThing } from "./things.js";

const ICON_PIXELS = 64;

function axe(pen: Pen, head: string): void {
  shape(pen, "#a3743f", -0.34, 0.36, 0.2, -0.4, 0.29, -0.33, -0.25, 0.43);
  shape(pen, head, 0.02, -0.34, 0.45, -0.16, 0.24, 0.14, -0.04, -0.2);
}

function lump(pen: Pen, colour: string, fleck: string): void {
  shape(pen, colour, -0.36, 0.24, -0.28, -0.14, 0, -0.32, 0.3, -0.16, 0.38, 0.26);
  oval(pen, fleck, -0.06, -0.08, 0.13, 0.08);
}

function arrow(pen: Pen, y: number): void {
  box(pen, "#94683f", -0.4, 0.14, 0.8, 0.24);
  shape(pen, "#f4ecd8", -0.24, -0.18 - y, 0.24, -0.18 - y, 0, y - 0.18);
}

const ICONS: Record<string, Drawing> = {
  gold(pen) {
    oval(pen, "#c8962a", 0, 0, 0.32);
    oval(pen, "#f5d35a", -0.02, -0.02, 0.25);
  },
  wood(pen) {
    box(pen, "#835730", -0.4, -0.17, 0.75, 0.36, 0.12);
    oval(pen, "#dcb47a", 0.3, 0.01, 0.12, 0.18);
  },
  stone: (pen) => lump(pen, "#8d949b", "#bcc2c7"),
  ore: (pen) => lump(pen, "#6b6877", "#f0994a"),
  earth: (pen) => lump(pen, "#7d5634", "#9c724a"),
  berries(pen) {
    for (const x of [-0.17, 0, 0.17]) oval(pen, "#e2455c", x, x ? 0.14 : -0.12, 0.17);
  },
  hide: (pen) =>
    shape(
      pen,
      "#b98a58",
      -0.36,
      -0.34,
      0,
      -0.22,
      0.36,
      -0.34,
      0.24,
      0,
      0.36,
      0.36,
      0,
      0.24,
      -0.36,
      0.36,
      -0.24,
      0,
    ),
  plank(pen) {
    for (const y of [-0.24, 0.04]) box(pen, "#d6a765", y / 3 - 0.38, y, 0.8, 0.2);
  },
  iron: (pen) => shape(pen, "#cdd6de", -0.4, 0.2, -0.26, -0.16, 0.26, -0.16, 0.4, 0.2),
  "stone axe": (pen) => axe(pen, "#8d949b"),
  "iron axe": (pen) => axe(pen, "#e3ebf2"),
  club: (pen) => shape(pen, "#a3743f", -0.36, 0.32, 0.1, -0.4, 0.38, -0.16, -0.27, 0.4),
  sword(pen) {
    shape(pen, "#e3ebf2", -0.36, 0.3, 0.26, -0.38, 0.4, -0.4, 0.38, -0.26, -0.3, 0.36);
    shape(pen, "#e5b94e", -0.32, 0, -0.26, -0.06, 0.06, 0.26, 0, 0.32);
  },
  jerkin: (pen) =>
    shape(
      pen,
      "#a06d3c",
      -0.4,
      -0.14,
      -0.18,
      -0.34,
      0,
      -0.2,
      0.18,
      -0.34,
      0.4,
      -0.14,
      0.24,
      0,
      0.24,
      0.36,
      -0.24,
      0.36,
      -0.24,
      0,
    ),
  boots: (pen) =>
    shape(
      pen,
      "#a06d3c",
      -0.26,
      -0.36,
      0.06,
      -0.36,
      0.06,
      0.06,
      0.36,
      0.16,
      0.36,
      0.34,
      -0.26,
      0.34,
    ),
  hand: (pen) =>
    shape(
      pen,
      "#f4ecd8",
      -0.22,
      -0.38,
      0.3,
      0.08,
      0.06,
      0.1,
      0.17,
      0.34,
      0.06,
      0.39,
      -0.05,
      0.15,
      -0.22,
      0.3,
    ),
  raise: (pen) => arrow(pen, -0.16),
  dig: (pen) => arrow(pen, 0.16),
  pave(pen) {
    for (const x of [-0.36, 0.02])
      for (const y of [-0.36, 0.02]) box(pen, "#b3afa4", x, y, 0.34, 0.34);
  },
  remove(pen) {
    pen.rotate(Math.PI / 4);
    box(pen, "#e2604e", -0.38, -0.07, 0.76, 0.14);
    box(pen, "#e2604e", -0.07, -0.38, 0.14, 0.76);
  },
};

export function icon(name: string): HTMLCanvasElement {
  const pen = newPen(ICON_PIXELS);
  pen.scale(ICON_PIXELS, ICON_PIXELS);
  pen.translate(0.5, 0.5);
  if (Object.hasOwn(ICONS, name)) ICONS[name]!(pen);
  else {
    pen.transform(0.6, 0, 0, 0.6, 0, 0.2);
    drawThing(pen, name);
  }
  return pen.canvas;
}
