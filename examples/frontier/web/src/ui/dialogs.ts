// The panel for whatever the player is dealing with: death, a trade, a chest, a claim or a player.

import { start } from "../controls.js";
import { attackPlayer } from "../errands.js";
import {
  OUTDOORS,
  attempt,
  call,
  distance,
  myEntity,
  myPosition,
  nameOf,
  tables,
} from "../game.js";
import type { Allowed, Chest, Claim, Side, Stack, Trade } from "../generated/world.js";
import { button, element, heading, note, panel, row, slots } from "./dom.js";

const ALLOWED: readonly Allowed[] = [{ tag: "Owner" }, { tag: "Friends" }, { tag: "Anyone" }];
/** A chest is closed when the player has walked this far from it. */
const CHEST_TILES = 4;

let chosen: { readonly player?: number; readonly claim?: number } = {};

export const showPlayer = (player: number): void => void (chosen = { player });
export const showClaim = (claim: number): void => void (chosen = { claim });
const closeButton = (): Node => button("Close", () => (chosen = {}));

function sides({ proposerSide, partnerSide }: Trade): [mine: Side, theirs: Side] {
  return proposerSide.player === myEntity()
    ? [proposerSide, partnerSide]
    : [partnerSide, proposerSide];
}

function changeOffer(trade: Trade, item: number, by: number): Promise<boolean> {
  const { offer } = sides(trade)[0];
  const count = by + (offer.find((stack) => stack.item === item)?.count ?? 0);
  const others = offer.filter((stack) => stack.item !== item);
  return attempt(call.setOffer(trade.id, count > 0 ? [...others, { item, count }] : others));
}

/** Moves items of the pack into the open trade or chest. Says whether there was one. */
export function handOver({ item, count }: Stack): boolean {
  const [[trade], [chest]] = [tables.trade.rows(), tables.chest.rows()];
  if (trade) void changeOffer(trade, item, count);
  else if (chest) void attempt(call.deposit(chest.entity, item, count));
  return Boolean(trade ?? chest);
}

function tradeDialog(trade: Trade): Node[] {
  const [mine, theirs] = sides(trade);
  const mark = (side: Side): string => (side.hasAccepted ? " (accepted)" : "");
  return [
    heading(`Trade with ${nameOf(theirs.player)}`),
    note(`You give${mark(mine)}. Click items in your pack.`),
    slots(mine.offer, ({ item, count }) => changeOffer(trade, item, -count)),
    note(`You get${mark(theirs)}.`),
    slots(theirs.offer),
    row(
      !mine.hasAccepted &&
        button("Accept", () => attempt(call.acceptTrade(trade.id, trade.revision)), "main"),
      button("Cancel", () => attempt(call.cancelTrade(trade.id))),
    ),
  ];
}

function chestDialog({ entity, stacks, healthNeeded }: Chest): Node[] {
  const disabled = tables.building.by.entity.find(entity)?.owner !== myEntity();
  const needed = element("input", {
    type: "number",
    min: "0",
    value: String(healthNeeded),
    disabled,
  });
  needed.onchange = () => attempt(call.setChestHealth(entity, needed.valueAsNumber));
  return [
    heading("Chest"),
    slots(stacks, ({ item, count }) => attempt(call.withdraw(entity, item, count))),
    note("Click items to move one, or shift-click for all."),
    element("label", {}, "Health to open it", needed),
    row(button("Close", () => attempt(call.closeChest()))),
  ];
}

function claimDialog({ entity, owner, mayBuild, mayGather, mayEnter }: Claim): Node[] {
  const rights: [Allowed, Allowed, Allowed] = [mayBuild, mayGather, mayEnter];
  const choice = (text: string, at: number): Node => {
    const options = ALLOWED.map(({ tag }) =>
      element("option", { selected: tag === rights[at]?.tag }, tag),
    );
    const select = element("select", { disabled: owner !== myEntity() }, ...options);
    select.onchange = () => {
      rights[at] = ALLOWED[select.selectedIndex]!;
      return attempt(call.setPermissions(entity, ...rights));
    };
    return element("label", {}, text, select);
  };
  return [
    heading(`Claim of ${nameOf(owner)}`),
    ...["May build", "May gather", "May enter"].map(choice),
    row(closeButton()),
  ];
}

function playerDialog(player: number, isFriend: boolean): Node[] {
  return [
    heading(nameOf(player)),
    note("Friends can open your chests."),
    row(
      button("Trade", () => attempt(call.proposeTrade(player))),
      isFriend
        ? button("Unfriend", () => attempt(call.unfriend(player)))
        : button("Befriend", () => attempt(call.befriend(player))),
      button("Attack", () => start(attackPlayer(player))),
      closeButton(),
    ),
  ];
}

export function showDialogs(): void {
  const state = () => {
    const [me, [chest]] = [myPosition(), tables.chest.rows()];
    const box = chest && tables.building.by.entity.find(chest.entity);
    return {
      isDead: tables.health.by.entity.find(myEntity())?.points === 0,
      trade: tables.trade.rows()[0],
      chest,
      isAtChest: Boolean(me && box && distance(me, box) < CHEST_TILES),
      claim: tables.claim.by.entity.find(chosen.claim ?? 0),
      player: tables.look.by.entity.find(chosen.player ?? 0)?.entity,
      isFriend: Boolean(tables.friendship.by.pair.find(myEntity(), chosen.player ?? 0)),
      isIndoors: me && me.space !== OUTDOORS,
    };
  };
  panel(
    "dialog",
    state,
    ({ isDead, trade, chest, isAtChest, claim, player, isFriend, isIndoors }) => {
      if (chest && !isAtChest) void call.closeChest();
      if (isDead) {
        const respawn = button("Respawn", () => attempt(call.respawn()), "main");
        return [heading("You have died"), note("Your pack lies where you fell."), row(respawn)];
      }
      if (trade) return tradeDialog(trade);
      if (chest) return chestDialog(chest);
      if (claim) return claimDialog(claim);
      if (player) return playerDialog(player, isFriend);
      return isIndoors
        ? [heading("Indoors"), row(button("Go outside", () => attempt(call.exitHouse())))]
        : [];
    },
  );
}
