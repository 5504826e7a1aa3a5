// Browsing a table: live, a page at a time, with a filter and an order.

import type { Json } from "../api.js";
import { Fault, button, empty, fill, h, setText } from "../dom.js";
import { brief, count, whole } from "../format.js";
import { EVENTS_KEPT, type Watcher, keepFresh } from "../live-result.js";
import {
  type Schema,
  type Table,
  leavesOf,
  primaryKey,
  quote,
  quotePath,
  typeName,
} from "../schema.js";
import { Sheet } from "../sheet.js";
import { Turns, repeat } from "../tasks.js";
import type { View, World } from "../world.js";

const PAGE_ROWS = 200;

function browser(world: World, table: Table, signal: AbortSignal): HTMLElement {
  const [turns, fault, status] = [new Turns(signal), new Fault(), h("span", "faint status")];
  const isEvents = table.kind === "event";
  let [page, sort] = [0, undefined as { column: string; isFalling: boolean } | undefined];
  let condition = "";

  const mark = (column: string) => (sort?.column !== column ? "" : sort.isFalling ? " ↓" : " ↑");
  const choose = (column: string) => {
    sort = { column, isFalling: sort?.column === column && !sort.isFalling };
    load(0);
  };
  const sheet = new Sheet(isEvents ? undefined : { mark, choose });
  const back = button("Previous", () => load(page - 1));
  const forward = button("Next", () => load(page + 1));
  const filter = h("input", {
    className: "code",
    ariaLabel: "Filter",
    placeholder: "Filter with a SQL condition, then Enter",
    spellcheck: false,
    onkeydown: ({ key }) => {
      if (key !== "Enter") return;
      condition = filter.value.trim();
      load(0);
    },
  });

  function listen(sql: string, turn: AbortSignal): void {
    const columns = table.columns.map(({ name }) => name);
    const types = table.columns.map(({ type }) => typeName(type));
    let rows: Json[][] = [];
    const add = (events: Json[][]) => {
      rows = [...events.toReversed(), ...rows].slice(0, EVENTS_KEPT);
      sheet.show({ columns, types, rows }, "Events are not stored. New ones appear here.");
      setText(status, `${count(rows.length, "event")} · live`);
    };
    world.link.watch(sql, turn, {
      restMs: 100,
      rows: () => add([]),
      events: add,
      refused: fault.show,
    });
  }

  function load(wanted: number): void {
    page = wanted;
    fault.show();
    const turn = turns.next();
    const all = `SELECT * FROM ${quote(table.name)}${condition && ` WHERE ${condition}`}\n`;
    if (isEvents) return listen(all, turn);
    const chosen = table.columns.filter(({ name }) => name === sort?.column).flatMap(leavesOf);
    const order = [
      ...chosen.map((path) => quotePath(path) + (sort?.isFalling ? " DESC" : "")),
      ...primaryKey(table).flatMap(leavesOf).map(quotePath),
    ].join(", ");
    // One more than a page tells whether there is another.
    const sql = `${all}${order && `ORDER BY ${order} `}LIMIT ${PAGE_ROWS + 1} OFFSET ${page * PAGE_ROWS}`;
    const show: Watcher["show"] = (result, how) => {
      const [rows, before] = [result.rows.slice(0, PAGE_ROWS), page * PAGE_ROWS];
      sheet.show({ ...result, rows }, condition ? "No row matches." : "This table is empty.");
      const range = `Rows ${whole(before + 1)} to ${whole(before + rows.length)}`;
      setText(status, [rows.length ? range : "No rows", how].filter(Boolean).join(" · "));
      [back.disabled, forward.disabled] = [page === 0, result.rows.length <= PAGE_ROWS];
    };
    world.api.sql(sql, { signal: turn }).then(
      (first) => keepFresh(world, sql, first, { show, report: fault.show }, turn),
      (error: unknown) => turn.aborted || fault.show(error),
    );
  }

  load(0);
  const indexes = table.indexes.map(
    ({ kind, columns }) => `${kind} (${columns.map((at) => table.columns[at]!.name).join(", ")})`,
  );
  const grid = table.grid ? [`grid, cell ${table.grid.cell}`] : [];
  const tags = [table.public ? "public" : "private", table.kind, ...indexes, ...grid];
  return h(
    "div",
    "pane",
    h("div", "bar", h("h2", "", table.name), ...tags.map((tag) => h("span", "tag", tag))),
    h("div", "bar", filter, status, !isEvents && back, !isEvents && forward),
    fault.element,
    sheet.element,
  );
}

export const tables: View = (world, signal) => {
  const all = world.schema.tables;
  if (!all.length) return empty("This module has no tables");
  const [turns, place] = [new Turns(signal), h("div", "place")];
  const sizes = all.map(() => h("small"));
  const choose = (chosen: number) => {
    entries.forEach((entry, at) => (entry.ariaCurrent = at === chosen ? "true" : null));
    fill(place, browser(world, all[chosen]!, turns.next()));
  };
  const entries = all.map(({ name }, at) =>
    h("button", { ariaLabel: name, onclick: () => choose(at) }, h("span", "", name), sizes[at]),
  );
  choose(0);
  // The frame reports a server that is away.
  const ignore = () => {};
  repeat(signal, 2000, ignore, async () => {
    const { rows } = await world.api.get<Schema>("", signal);
    all.forEach(({ name, kind }, at) =>
      setText(sizes[at]!, kind === "event" ? "events" : brief(rows[name] ?? 0)),
    );
  });
  return h("div", "split", h("div", "list", ...entries), place);
};
