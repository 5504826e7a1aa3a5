// What happens nearby, as it happens: speech, blows, and what the player gains.

import {
  type Point,
  attempt,
  call,
  distance,
  held,
  itemName,
  myEntity,
  myPosition,
  nameOf,
  tables,
  world,
} from "../game.js";
import { caption } from "../scene.js";
import { element } from "./dom.js";

const LINES_MAX = 6;
/** Speech from further off than this is only in the list, so that a crowd stays readable. */
const CAPTION_TILES = 5;

function placeOf(player: number): Point | undefined {
  const position = tables.position.by.entity.find(player);
  return position && tables.position.interpolated(position);
}

const isClose = (place: Point): boolean => distance(place, myPosition() ?? place) < CAPTION_TILES;

export function showNews(): void {
  const [heard, input] = [
    document.getElementById("heard")!,
    document.querySelector<HTMLInputElement>("#say input")!,
  ];
  world.events.speech.on((speech) => {
    heard.append(element("li", {}, element("bdi", {}, nameOf(speech.speaker)), " ", speech.text));
    if (heard.childElementCount > LINES_MAX) heard.firstChild?.remove();
    if (isClose(speech)) caption(speech.text, "#d8f0ff", 4, () => placeOf(speech.speaker));
  });
  world.events.hit.on((hit) => {
    if (isClose(hit)) caption(`−${hit.damage}`, "#ff9a88", 0.9, () => hit);
  });
  tables.inventory.onUpdate(({ stacks }, old) => {
    const gains = [...new Set(stacks.map((stack) => stack.item))].flatMap((item) => {
      const gain = held(item, stacks) - held(item, old.stacks);
      return gain > 0 ? [`+${gain} ${itemName(item)}`] : [];
    });
    if (gains.length > 0) caption(gains.join("  "), "#c6f5a0", 0.9, () => placeOf(myEntity()));
  });

  addEventListener("keydown", (event) => {
    if (event.key === "Escape") input.blur();
    if (event.key !== "Enter" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    input.focus();
  });
  input.form!.onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim()) void attempt(call.say(input.value));
    input.value = "";
    input.blur();
  };
}
