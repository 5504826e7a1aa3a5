// Everything that stands on the land, by its name in the catalog. Its feet are at the origin.

import { type Drawing, type Pen, box, oval, shape } from "./pen.js";

const shadow = (pen: Pen, wide: number): void => oval(pen, "#0003", 0, 0.16, wide, wide * 0.42);

function eyes(pen: Pen, y: number, apart: number, colour = "#20242b"): void {
  for (const x of [-apart, apart]) oval(pen, colour, x, y, 0.035, 0.05);
}

function rock(pen: Pen, dark: string, light: string): void {
  shadow(pen, 0.5);
  shape(pen, dark, -0.46, 0.2, -0.38, -0.25, -0.08, -0.5, 0.3, -0.36, 0.47, 0.02, 0.36, 0.26);
  shape(pen, light, -0.38, -0.25, -0.08, -0.5, 0.3, -0.36, 0.14, -0.1, -0.24, -0.04);
}

const THINGS: Record<string, Drawing> = {
  oak(pen) {
    shadow(pen, 0.58);
    box(pen, "#6e4a2b", -0.11, -0.6, 0.22, 0.8);
    for (const x of [-0.3, 0.3]) oval(pen, "#2e6b34", x, -0.72, 0.42);
    oval(pen, "#3c8440", 0, -1.02, 0.53);
    oval(pen, "#58a04f", -0.14, -1.16, 0.27);
  },
  pine(pen) {
    shadow(pen, 0.5);
    box(pen, "#5b3d25", -0.09, -0.3, 0.18, 0.5);
    ["#1f5340", "#28664c", "#357c5a"].forEach((colour, tier) => {
      const [wide, y] = [0.6 - tier * 0.13, -0.15 - tier * 0.42];
      shape(pen, colour, -wide, y, 0, y - 0.8, wide, y);
    });
  },
  boulder: (pen) => rock(pen, "#777d84", "#a6acb1"),
  "ore vein"(pen) {
    rock(pen, "#565360", "#7b7886");
    for (const x of [-0.22, 0.03, 0.26]) oval(pen, "#f0994a", x, x * x * 3 - 0.16, 0.07);
  },
  "berry bush"(pen) {
    shadow(pen, 0.44);
    oval(pen, "#37793d", 0, -0.1, 0.43, 0.36);
    oval(pen, "#4c9549", -0.07, -0.2, 0.28, 0.2);
    for (const x of [-0.24, -0.08, 0.1, 0.25])
      oval(pen, "#e2455c", x, Math.sin(x * 18) * 0.13 - 0.1, 0.06);
  },
  stump(pen) {
    box(pen, "#6e4a2b", -0.16, -0.08, 0.32, 0.26, 0.08);
    oval(pen, "#d2ab73", 0, -0.07, 0.16, 0.09);
  },
  rubble(pen) {
    for (const x of [-0.2, 0.02, 0.2]) oval(pen, "#0003", x, x * x * 3, 0.1, 0.06);
  },
  wall(pen) {
    box(pen, "#8a5f36", -0.5, -0.1, 1, 0.6, 0);
    for (const x of [-0.26, -0.01, 0.24]) box(pen, "#6c4727", x, -0.1, 0.025, 0.6, 0);
    box(pen, "#bb8b54", -0.5, -0.85, 1, 0.78, 0);
  },
  chest(pen) {
    shadow(pen, 0.48);
    box(pen, "#7c4d26", -0.38, -0.38, 0.76, 0.62, 0.1);
    box(pen, "#a46a35", -0.38, -0.38, 0.76, 0.28, 0.1);
    box(pen, "#f0c750", -0.06, -0.18, 0.12, 0.18);
  },
  workbench(pen) {
    shadow(pen, 0.5);
    for (const x of [-0.4, 0.29]) box(pen, "#6c4727", x, -0.1, 0.11, 0.36);
    box(pen, "#c79a5e", -0.48, -0.42, 0.96, 0.4);
    box(pen, "#6c4727", -0.25, -0.26, 0.4, 0.06);
    box(pen, "#8d949b", 0.1, -0.35, 0.14, 0.24);
  },
  house(pen) {
    shadow(pen, 0.72);
    box(pen, "#ecdcb8", -0.55, -0.55, 1.1, 0.95);
    box(pen, "#6c4727", -0.15, -0.12, 0.3, 0.52);
    shape(pen, "#b04a37", -0.72, -0.42, -0.4, -1.15, 0.4, -1.15, 0.72, -0.42);
  },
  banner(pen) {
    shadow(pen, 0.22);
    box(pen, "#5b3d25", -0.04, -1.3, 0.08, 1.5);
    shape(pen, "#e5b94e", 0.04, -1.26, 0.66, -1.26, 0.5, -1.03, 0.66, -0.8, 0.04, -0.8);
  },
  loot(pen) {
    shadow(pen, 0.26);
    oval(pen, "#c9a268", 0, 0, 0.22, 0.2);
    shape(pen, "#c9a268", 0, -0.1, -0.13, -0.32, 0.13, -0.32);
    box(pen, "#f5d35a", -0.09, -0.21, 0.18, 0.06);
  },
  slime(pen) {
    shadow(pen, 0.38);
    box(pen, "#9a6fe0", -0.35, -0.38, 0.7, 0.56, 0.27);
    oval(pen, "#d6c0fa", -0.14, -0.25, 0.1, 0.06);
    eyes(pen, -0.08, 0.11);
  },
  wolf(pen) {
    shadow(pen, 0.46);
    for (const x of [-0.32, 0.14]) box(pen, "#4e535c", x, -0.1, 0.11, 0.3);
    shape(pen, "#4e535c", -0.3, -0.3, -0.64, -0.5, -0.38, -0.12);
    oval(pen, "#747b86", -0.05, -0.2, 0.38, 0.2);
    shape(pen, "#8d949e", 0.12, -0.2, 0.2, -0.68, 0.34, -0.48, 0.62, -0.32, 0.56, -0.22);
    oval(pen, "#ffd84a", 0.35, -0.38, 0.035);
  },
  scorpion(pen) {
    shadow(pen, 0.44);
    for (let at = 0; at < 5; at++)
      oval(pen, "#8f3b22", -0.24 - Math.sin(at * 0.8) * 0.2, -at * 0.14, 0.09);
    oval(pen, "#b9532e", 0, 0, 0.3, 0.16);
    for (const y of [-0.14, 0.12]) oval(pen, "#d26c3e", 0.38, y, 0.13, 0.08);
  },
  troll(pen) {
    shadow(pen, 0.58);
    for (const x of [-0.48, 0.48]) oval(pen, "#4f6b68", x, -0.3, 0.15, 0.36);
    box(pen, "#668783", -0.42, -0.85, 0.84, 1.05, 0.28);
    oval(pen, "#7c9e98", 0, -0.92, 0.27);
    eyes(pen, -0.94, 0.1, "#c22f24");
  },
  grave(pen) {
    shadow(pen, 0.3);
    box(pen, "#b4b8bc", -0.22, -0.45, 0.44, 0.62, 0.16);
    box(pen, "#777d84", -0.12, -0.24, 0.24, 0.05);
  },
};

/** A kind that a designer has added since this page was written looks like a rock. */
export function drawThing(pen: Pen, name: string): void {
  (Object.hasOwn(THINGS, name) ? THINGS[name]! : THINGS.boulder!)(pen);
}

export function drawPerson(pen: Pen, hue: number, isArmoured: boolean, isArmed: boolean): void {
  shadow(pen, 0.27);
  for (const x of [-0.14, 0.03]) box(pen, "#3b3540", x, -0.05, 0.11, 0.24);
  box(pen, `hsl(${hue} 58% 54%)`, -0.21, -0.42, 0.42, 0.44, 0.12);
  if (isArmoured) box(pen, "#7c5530", -0.15, -0.4, 0.3, 0.36, 0.06);
  if (isArmed) shape(pen, "#dde3e8", 0.2, -0.14, 0.42, -0.66, 0.47, -0.56, 0.27, -0.1);
  oval(pen, `hsl(${(hue * 7) % 40} 35% ${18 + (hue % 7) * 6}%)`, 0, -0.62, 0.2);
  oval(pen, `hsl(26 55% ${50 + (hue % 4) * 10}%)`, 0.01, -0.55, 0.165, 0.145);
  eyes(pen, -0.55, 0.065);
}
