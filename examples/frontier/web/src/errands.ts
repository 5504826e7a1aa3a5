// What a click means: the thing under the pointer, and what to do once within reach of it.

import type { Called } from "worldkeep";
import {
  BANNER,
  CHEST,
  HOUSE,
  type Point,
  call,
  distance,
  itemName,
  listed,
  myEntity,
  nameOf,
  tables,
} from "./game.js";
import type { Building, Shaping } from "./generated/world.js";
import { middleOf } from "./land.js";
import { showClaim, showPlayer } from "./ui/dialogs.js";

export interface Errand {
  readonly label: string;
  /** Where it is now; nowhere once it is gone. */
  place(): Point | undefined;
  /** Without this, the errand is only to go there. */
  act?(): Called | void;
  /** Whether to act again after each cooldown. */
  readonly repeats?: boolean;
  /** How near to go, if not to within reach. */
  readonly range?: number;
}

/** The nearest row whose picture, which stands `rise` above it, is under the pointer. */
function under<R extends Point>(
  rows: R[],
  point: Point,
  rise: number,
  radius = 0.6,
): R | undefined {
  const gap = (row: R): number => distance(row, { x: point.x, y: point.y + rise });
  return rows.filter((row) => gap(row) < radius).sort((a, b) => gap(a) - gap(b))[0];
}

const buildingAt = (point: Point): Building | undefined =>
  under(tables.building.rows(), point, 0.15, 0.7);
const buildingName = ({ kind }: Building): string =>
  tables.buildingKind.by.id.find(kind)?.name ?? "";

export function attackPlayer(player: number): Errand {
  const isAlive = (): boolean => Boolean(tables.health.by.entity.find(player)?.points);
  const place = (): Point | undefined =>
    isAlive() ? tables.position.by.entity.find(player) : undefined;
  return {
    label: `Attack ${nameOf(player)}`,
    place,
    act: () => call.attackPlayer(player),
    repeats: true,
  };
}

function useBuilding(building: Building): Errand | undefined {
  const { entity, kind } = building;
  const place = (): Point | undefined => tables.building.by.entity.find(entity);
  if (kind === CHEST) return { label: "Open the chest", place, act: () => call.openChest(entity) };
  if (kind === HOUSE)
    return { label: "Enter the house", place, act: () => call.enterHouse(entity) };
  if (kind === BANNER) return { label: "Read the claim", place, act: () => showClaim(entity) };
  return { label: `A ${buildingName(building)}`, place };
}

/** What a bare hand does. Things come before players, who may be standing all over them. */
export function handErrand(point: Point): Errand | undefined {
  const monster = under(tables.monster.interpolatedRows(), point, 0.25, 0.7);
  if (monster) {
    return {
      label: `Attack the ${tables.monsterKind.by.id.find(monster.kind)?.name}`,
      place: () => tables.monster.by.entity.find(monster.entity),
      act: () => call.attackMonster(monster.entity),
      repeats: true,
    };
  }
  const loot = under(tables.loot.rows(), point, 0.1, 0.45);
  if (loot) {
    const place = (): Point | undefined => tables.loot.by.entity.find(loot.entity);
    return { label: `Take ${listed(loot.stacks)}`, place, act: () => call.pickUp(loot.entity) };
  }
  const standing = tables.resource.rows().filter((it) => it.remaining > 0);
  const kindOf = (kind: number) => tables.resourceKind.by.id.find(kind);
  const trees = standing.filter((it) => kindOf(it.kind)?.isTree);
  const resource = under(standing, point, 0.1) ?? under(trees, point, 0.9, 0.75);
  if (resource) {
    return {
      label: `Gather ${itemName(kindOf(resource.kind)?.item ?? 0)}`,
      place: () =>
        tables.resource.by.entity.find(resource.entity)?.remaining ? resource : undefined,
      act: () => call.gather(resource.entity),
      repeats: true,
    };
  }
  const building = buildingAt(point);
  if (building) return useBuilding(building);
  const others = tables.position.interpolatedRows().filter((it) => it.entity !== myEntity());
  const player = under(others, point, 0.4, 0.4);
  if (!player) return undefined;
  const act = (): void => showPlayer(player.entity);
  return { label: nameOf(player.entity), place: () => player, act, range: Infinity };
}

export function buildErrand(kind: number, point: Point): Errand {
  const act = (): Called => call.build(kind, Math.floor(point.x), Math.floor(point.y));
  return { label: "Build here", place: () => middleOf(point), act };
}

export function shapeErrand(how: Shaping["tag"], point: Point): Errand {
  const act = (): Called => call.shape({ tag: how }, Math.floor(point.x), Math.floor(point.y));
  return { label: `${how} here`, place: () => middleOf(point), act };
}

export function demolishErrand(point: Point): Errand | undefined {
  const building = buildingAt(point);
  if (!building) return undefined;
  const act = (): Called => call.demolish(building.entity);
  return { label: `Pull down the ${buildingName(building)}`, place: () => building, act };
}
