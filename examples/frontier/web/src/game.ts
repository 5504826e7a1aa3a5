// The connection, what it subscribes to, and the player's own rows. This is all the networking.

import { type Called, browserTokenStore } from "worldkeep";
import { type Stack, connect } from "./generated/world.js";

/** How far a player sees, in tiles. */
export const SIGHT = 20;
export const OUTDOORS = 0;
/** The ids in `building_kind` that do something when used. */
export const CHEST = 2;
export const HOUSE = 4;
export const BANNER = 5;

// `?as=NAME` keeps another saved identity, so that one browser can hold several players.
const profile = new URLSearchParams(location.search).get("as") ?? "";
export const world = connect({
  world: "frontier",
  tokenStore: browserTokenStore(`frontier.${profile}`),
});
export const { tables, call } = world;

const ME = "(SELECT entity FROM player WHERE identity = :sender)";
const near = (alias: string, radius = SIGHT): string =>
  `near(${alias}, ${radius}, position, ${ME})`;
const whole = [
  "world",
  "item_kind",
  "ground_kind",
  "resource_kind",
  "building_kind",
  "monster_kind",
  "action_kind",
  "recipe",
  "trade",
  "chest",
  "speech",
] as const;
const own = ["player", "walker", "vitals", "inventory", "craft_job", "friendship"];
const queries = [
  ...own.map((table) => `SELECT * FROM ${table} WHERE identity = :sender`),
  `SELECT * FROM position p JOIN look l ON l.entity = p.entity
   JOIN health h ON h.entity = p.entity WHERE near(p, ${SIGHT}, ${ME})`,
  `SELECT * FROM chunk c WHERE ${near("c", SIGHT + 12)}`,
  `SELECT * FROM building b LEFT JOIN claim c ON c.entity = b.entity WHERE ${near("b")}`,
  ...["resource", "loot", "monster", "hit"].map(
    (table) => `SELECT * FROM ${table} t WHERE ${near("t")}`,
  ),
];

/** Fulfilled once the player's rows and surroundings are in the cache, and walking is predicted. */
export const loaded: Promise<unknown> = Promise.all([
  ...whole.map((table) => world.subscribe({ table }).ready),
  ...queries.map((sql) => world.subscribe({ sql }).ready),
  world.predict("bundle/rules.wasm"),
]);

export interface Point {
  readonly x: number;
  readonly y: number;
}

export const distance = (a: Point, b: Point): number => Math.hypot(a.x - b.x, a.y - b.y);

/** The player's entity, or 0 before they have joined. */
export function myEntity(): number {
  return (world.identity && tables.player.by.identity.find(world.identity)?.entity) || 0;
}

export function myPosition(): (Point & { readonly space: number }) | undefined {
  return tables.position.by.entity.find(myEntity());
}

export function myStacks(): readonly Stack[] {
  return tables.inventory.by.entity.find(myEntity())?.stacks ?? [];
}

export function held(item: number, stacks = myStacks()): number {
  return stacks.reduce((sum, stack) => sum + (stack.item === item ? stack.count : 0), 0);
}

export const canPay = (cost: readonly Stack[]): boolean =>
  cost.every((it) => held(it.item) >= it.count);
export const nameOf = (player: number): string =>
  tables.look.by.entity.find(player)?.name ?? "someone";
export const itemName = (item: number): string => tables.itemKind.by.id.find(item)?.name ?? "?";
export const listed = (stacks: readonly Stack[]): string =>
  stacks.map((stack) => `${stack.count} ${itemName(stack.item)}`).join(", ");

let toastTimer = 0;

/** Shows why a call was refused, if it was. Says whether it committed. */
export async function attempt(called: Called): Promise<boolean> {
  const result = await called;
  if (result.status === "committed") return true;
  const toast = document.getElementById("toast")!;
  toast.textContent = result.reason;
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => (toast.textContent = ""), 3000);
  return false;
}
