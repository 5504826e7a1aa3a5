// The module's log, followed as it grows.

import { Fault, h, select, setText, toggle } from "../dom.js";
import { count, dateTime, visible } from "../format.js";
import { repeat } from "../tasks.js";
import type { View } from "../world.js";

interface Line {
  time: number;
  level: string;
  reducer: string;
  text: string;
}

const LEVELS = ["debug", "info", "warn", "error"];
const LINES_KEPT = 50_000;
const LINES_SHOWN = 1000;

function row({ time, level, reducer, text }: Line): HTMLElement {
  return h(
    "li",
    level,
    h("time", "", dateTime(time).slice(5)),
    h("b", "", level),
    h("span", "reducer", reducer),
    h("bdi", "", text.split("\n").map(visible).join("\n")),
  );
}

export const logs: View = ({ api }, signal) => {
  let [lines, isFollowing] = [[] as Line[], true];
  const [fault, status, blank] = [new Fault(), h("span", "faint status"), h("p", "blank")];
  const list = h("ol", { className: "log", role: "log" });
  const scroller = h("div", { className: "rows", tabIndex: 0 }, list, blank);
  const search = h("input", { type: "search", ariaLabel: "Search", placeholder: "Search" });
  const levels = LEVELS.map((name, at) => [`${at}`, at ? `${name} and up` : "All levels"] as const);
  const least = select("Level", levels, redraw);
  search.oninput = redraw;

  function add(fresh: Line[]): void {
    const wanted = search.value.toLowerCase();
    const matches = ({ level, reducer, text }: Line) =>
      LEVELS.indexOf(level) >= Number(least.value) &&
      `${reducer} ${text}`.toLowerCase().includes(wanted);
    const wasAtEnd = scroller.scrollTop + scroller.clientHeight >= scroller.scrollHeight - 30;
    list.append(...fresh.filter(matches).slice(-LINES_SHOWN).map(row));
    while (list.children.length > LINES_SHOWN) list.firstChild!.remove();
    const whenEmpty = lines.length ? "No line matches." : "The module has logged nothing yet.";
    setText(blank, list.children.length ? "" : whenEmpty);
    setText(status, `${count(list.children.length, "line")} shown`);
    if (wasAtEnd) scroller.scrollTop = scroller.scrollHeight;
  }

  function redraw(): void {
    list.replaceChildren();
    add(lines);
  }

  repeat(signal, 500, fault.show, async () => {
    if (!isFollowing) return;
    const fresh = await api.get<Line[]>(`/logs?after=${lines.at(-1)?.time ?? 0}`, signal);
    if (fresh.length) lines = lines.concat(fresh).slice(-LINES_KEPT);
    add(fresh);
  });
  const follow = toggle("Follow", true, (on) => (isFollowing = on));
  const bar = h("div", "bar", search, least, follow, status);
  return h("div", "pane", bar, fault.element, h("div", "sheet", scroller));
};
