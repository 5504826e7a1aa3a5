// The panels that are always there: the player, the next goal, the pack and the recipes.

import { icon } from "../art/icons.js";
import {
  attempt,
  call,
  canPay,
  held,
  itemName,
  listed,
  myEntity,
  myStacks,
  nameOf,
  tables,
  world,
} from "../game.js";
import type { Recipe, Stack } from "../generated/world.js";
import { handOver } from "./dialogs.js";
import { button, element, heading, note, panel, slots } from "./dom.js";

function bar(text: string, share: number, colour: string): Node {
  const made = element("div", { className: "bar" }, text);
  made.style.setProperty("--share", `${share * 100}%`);
  made.style.setProperty("--fill", colour);
  return made;
}

function nextGoal(): string {
  const has = (name: string): boolean =>
    tables.itemKind.rows().some((it) => it.name === name && held(it.id) > 0);
  if (tables.building.by.owner.filter(myEntity()).length > 0) return "";
  if (has("plank")) return "Choose the wall below, then click the ground to build it.";
  if (has("wood")) return "Now craft planks, in the list on the right.";
  return "Walk with WASD, or click the ground. Click a tree to chop it.";
}

function use(stack: Stack): void {
  const kind = tables.itemKind.by.id.find(stack.item);
  if (handOver(stack)) return;
  if (kind?.slot) void attempt(call.equip(stack.item));
  else if (kind?.heals) void attempt(call.eat(stack.item));
}

function unequip({ item }: Stack): void {
  const slot = tables.itemKind.by.id.find(item)?.slot;
  if (slot) void attempt(call.unequip(slot));
}

function recipeButton({ item, makes, inputs, station }: Recipe): Node {
  const bench = tables.buildingKind.by.id.find(station)?.name;
  const name = `${itemName(item)}${makes > 1 ? ` ×${makes}` : ""}`;
  const text = element(
    "span",
    {},
    element("b", {}, name),
    note(listed(inputs) + (bench ? ` · ${bench}` : "")),
  );
  const onclick = (): unknown => attempt(call.craft(item));
  return element(
    "button",
    { onclick, className: canPay(inputs) ? "" : "lacking" },
    icon(itemName(item)),
    text,
  );
}

export function showHud(): void {
  const self = () => {
    const [health, vitals, job] = [tables.health, tables.vitals, tables.craftJob];
    const work = job.by.entity.find(myEntity());
    const done =
      work && Number(world.serverTime() - work.startedAt) / Number(work.doneAt - work.startedAt);
    return {
      name: nameOf(myEntity()),
      health: health.by.entity.find(myEntity()),
      vitals: vitals.by.entity.find(myEntity()),
      work,
      done,
    };
  };
  panel("self", self, ({ name, health, vitals, work, done }) => [
    element("b", {}, name),
    health && bar(`Health ${health.points}`, health.points / health.pointsMax, "#b8473a"),
    vitals && bar(`Stamina ${vitals.stamina}`, vitals.stamina / vitals.staminaMax, "#4d8a45"),
    work
      ? bar(`Making ${itemName(work.output.item)}`, done ?? 0, "#a8832b")
      : vitals &&
        note(`Attack ${vitals.attack} · defence ${vitals.defence} · harvest ${vitals.harvest}`),
  ]);

  let hasBuilt = false;
  panel("goal", nextGoal, (goal) => [!(hasBuilt ||= goal === "") && goal]);

  const pack = () => ({ stacks: myStacks(), look: tables.look.by.entity.find(myEntity()) });
  panel("pack", pack, ({ stacks, look }) => {
    const worn = [look?.tool, look?.weapon, look?.armour, look?.feet].flatMap((item) =>
      item ? [{ item, count: 1 }] : [],
    );
    return [
      heading("Pack"),
      slots(stacks, use, ({ item, count }) => attempt(call.dropItems(item, count))),
      note("Click to use, right-click to drop."),
      ...(worn.length > 0 ? [heading("Worn"), slots(worn, unequip)] : []),
    ];
  });

  const recipes = () =>
    tables.recipe.rows().map((recipe) => ({ recipe, isPaid: canPay(recipe.inputs) }));
  panel("crafts", recipes, (all) => [
    heading("Craft"),
    ...all
      .map((it) => it.recipe)
      .sort((a, b) => a.station - b.station || a.millis - b.millis)
      .map(recipeButton),
    button("Stuck? Return to town", () => attempt(call.returnToTown())),
  ]);
}
