// Building the panels. Strings become text nodes, so what players write is never markup.

import { icon } from "../art/icons.js";
import { itemName } from "../game.js";
import type { Stack } from "../generated/world.js";

type Child = Node | string | false | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

export const heading = (text: string): Node => element("h2", {}, text);
export const note = (text: string): Node => element("small", {}, text);
export const row = (...children: Child[]): Node =>
  element("div", { className: "row" }, ...children);
export const button = (text: string, onclick: () => unknown, className = ""): Node =>
  element("button", { onclick, className }, text);

/** A grid of stacks. A click gives one of an item, and a shift-click the whole stack. */
export function slots(
  stacks: readonly Stack[],
  pick?: (chosen: Stack) => unknown,
  drop?: (stack: Stack) => unknown,
): Node {
  const slot = (stack: Stack): Node => {
    const title = `${stack.count} ${itemName(stack.item)}`;
    const onclick = (event: MouseEvent): unknown =>
      pick?.(event.shiftKey ? stack : { ...stack, count: 1 });
    const oncontextmenu = (): boolean => (drop?.(stack), false);
    const count = element("span", {}, stack.count > 1 && String(stack.count));
    return element(
      "button",
      { title, ariaLabel: title, onclick, oncontextmenu },
      icon(itemName(stack.item)),
      count,
    );
  };
  return element("div", { className: "slots" }, ...stacks.map(slot));
}

const panels: (() => void)[] = [];

/**
 * Keeps an element filled from the cache. It is built again only when what `state` gives has
 * changed, since a button that is replaced between press and release loses its click.
 */
export function panel<State>(
  id: string,
  state: () => State,
  build: (state: State) => Child[],
): void {
  const target = document.getElementById(id)!;
  let shown: string | undefined;
  panels.push(() => {
    const now = state();
    const text = JSON.stringify([now], (_, value: unknown) =>
      typeof value === "bigint" ? String(value) : value,
    );
    if (text === shown) return;
    shown = text;
    target.replaceChildren(...element("div", {}, ...build(now)).childNodes);
    target.hidden = !target.hasChildNodes();
  });
}

export function refreshPanels(): void {
  for (const refresh of panels) refresh();
}
