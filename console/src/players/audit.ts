// The newest entries of the server's audit log.

import type { Json } from "../api.js";
import { Fault, card, fill, h } from "../dom.js";
import { dateTime, visible } from "../format.js";
import { figureTable } from "../sheet.js";
import { repeat } from "../tasks.js";
import type { View } from "../world.js";

interface Entry {
  seq: number;
  time: string;
  who: string | null;
  role: string | null;
  /** The token's. */
  name?: string;
  via: string;
  address: string;
  action: string;
  arguments: { [name: string]: Json };
  outcome: string;
  error?: string;
}

const ENTRIES_SHOWN = 100;

function row(entry: Entry): (Node | string)[] {
  const { time, who, role, name, via, address, action, outcome, error } = entry;
  const details = Object.entries(entry.arguments).map(([key, value]) => `${key}: ${value}`);
  return [
    h("time", "", dateTime(Date.parse(time) * 1000).slice(0, 19)),
    h("span", { title: who ?? "" }, visible(name ?? role ?? "unknown")),
    `${address} by ${via}`,
    action,
    h("bdi", "", visible(details.join(" · "))),
    error ? h("bdi", "bad", visible(error)) : h("span", "good", outcome),
  ];
}

export const audit: View = ({ api: { server } }, signal) => {
  const [fault, list] = [new Fault(), h("div", "listing")];
  let drawn: number | undefined;
  repeat(signal, 2000, fault.show, async () => {
    const path = `/v1/audit?limit=${ENTRIES_SHOWN}`;
    const { entries } = await server.json<{ entries: Entry[] }>(path, { signal });
    const newest = entries.at(-1)?.seq ?? 0;
    if (newest === drawn) return;
    drawn = newest;
    const columns = ["Time", "Who", "From", "Action", "Details", "Outcome"];
    const blank = h("p", "faint", "Nothing is on record yet.");
    fill(list, newest ? figureTable(columns, entries.reverse().map(row)) : blank);
  });
  return card("Audit log", fault.element, list);
};
