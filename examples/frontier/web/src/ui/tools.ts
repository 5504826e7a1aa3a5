// The bar of tools, which decides what a click on the world does.

import { icon } from "../art/icons.js";
import { type Errand, buildErrand, demolishErrand, handErrand, shapeErrand } from "../errands.js";
import { type Point, canPay, listed, tables } from "../game.js";
import { element, note, panel } from "./dom.js";

interface Tool {
  readonly name: string;
  readonly hint: string;
  readonly isLacking?: boolean;
  errandAt(point: Point): Errand | undefined;
}

const HAND: Tool = { name: "hand", hint: "Gather, fight, open and trade", errandAt: handErrand };
let chosen = HAND;

function tools(): Tool[] {
  const plans = tables.buildingKind.rows().sort((a, b) => a.id - b.id);
  return [
    HAND,
    ...plans.map(({ id, name, cost }) => ({
      name,
      hint: `Takes ${listed(cost)}`,
      isLacking: !canPay(cost),
      errandAt: (point: Point) => buildErrand(id, point),
    })),
    { name: "dig", hint: "Gives 1 earth", errandAt: (point) => shapeErrand("Dig", point) },
    { name: "raise", hint: "Takes 1 earth", errandAt: (point) => shapeErrand("Raise", point) },
    { name: "pave", hint: "Takes 1 stone", errandAt: (point) => shapeErrand("Pave", point) },
    { name: "remove", hint: "Pull down a building", errandAt: demolishErrand },
  ];
}

export const errandAt = (point: Point): Errand | undefined => chosen.errandAt(point);

export function showTools(): void {
  addEventListener("keydown", ({ key, target }) => {
    if (target instanceof HTMLInputElement) return;
    if (key === "Escape") chosen = HAND;
    else if (/^\d$/.test(key)) chosen = tools()[(Number(key) + 9) % 10] ?? chosen;
  });
  panel(
    "tools",
    () => ({ all: tools(), pressed: chosen.name }),
    ({ all, pressed }) =>
      all.map((tool, at) => {
        const properties = {
          title: `${tool.hint} (key ${(at + 1) % 10})`,
          className: tool.isLacking ? "lacking" : "",
          ariaPressed: String(tool.name === pressed),
          onclick: () => (chosen = tool),
        };
        return element("button", properties, icon(tool.name), note(tool.name));
      }),
  );
}
