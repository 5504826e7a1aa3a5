// Charts of the last minutes, the reducers that cost and conflict most, and memory by table.

import { COLOURS, Chart } from "../chart.js";
import { Fault, card, fill, h, select, setText } from "../dom.js";
import { brief, bytes, clock, duration, whole } from "../format.js";
import { figureTable } from "../sheet.js";
import { repeat } from "../tasks.js";
import type { View } from "../world.js";

type Spread = { p50: number; p99: number; max: number } | null;
type Counted = "transactions" | "calls" | "failed" | `${"log" | "sent" | "received"}_bytes`;

interface Second extends Record<Counted, number> {
  time: number;
  length_us: number;
  players: number;
  memory_bytes: number | null;
  commit_us: Spread;
  sync_us: Spread;
}

interface Cost {
  name: string;
  calls: number;
  failed: number;
  time_us: number;
  slowest_us: number;
  speculated: number;
  conflicts: number;
}

interface Memory {
  tables: { name: string; rows: number; row_bytes: number; index_bytes: number }[];
}

type Read = (second: Second) => number | null;
type Text = (value: number) => string;

const SECONDS_KEPT = 900;
const RANKED = 8;
const [, , AMBER, RED] = COLOURS;

const rate = (key: Counted) => (second: Second) => (second[key] * 1e6) / second.length_us;
const byteRate: Text = (value) => `${bytes(value)}/s`;
const spread = (key: "commit_us" | "sync_us") =>
  (["p50", "p99", "max"] as const).map((part): [string, Read] => [
    part,
    (second) => second[key]?.[part] ?? null,
  ]);

const TILES: [title: string, read: Read, text: Text][] = [
  ["Transactions a second", rate("transactions"), whole],
  ["Commit p99", (second) => second.commit_us?.p99 ?? null, duration],
  ["Connections", (second) => second.players, whole],
  ["Sent", rate("sent_bytes"), byteRate],
  ["Server memory", (second) => second.memory_bytes, bytes],
];

const CHARTS: [title: string, text: Text, series: [string, Read, colour?: string][]][] = [
  [
    "Transactions a second",
    brief,
    [
      ["logged", rate("transactions")],
      ["calls", rate("calls")],
      ["failed", rate("failed"), RED],
    ],
  ],
  ["Commit latency", duration, spread("commit_us")],
  ["Disk sync latency", duration, spread("sync_us")],
  [
    "Bandwidth",
    byteRate,
    [
      ["out", rate("sent_bytes")],
      ["in", rate("received_bytes")],
      ["log", rate("log_bytes")],
    ],
  ],
  ["Server memory", bytes, [["resident", (second) => second.memory_bytes]]],
  ["Connections", brief, [["open", (second) => second.players]]],
];

/** The items that weigh most, each name over a bar for its share of the whole. */
function ranking<T extends { name: string }>(
  items: T[],
  weight: (item: T) => number,
  { columns, whenEmpty, colour }: { columns: string[]; whenEmpty: string; colour?: string },
  cells: (item: T) => string[],
): HTMLElement {
  const ranked = items.filter(weight).sort((a, b) => weight(b) - weight(a));
  const total = ranked.reduce((sum, item) => sum + weight(item), 0);
  const rows = ranked.slice(0, RANKED).map((item) => {
    const bar = h("i");
    bar.style.width = `${(100 * weight(item)) / total}%`;
    bar.style.background = colour ?? "";
    return [h("div", "share", item.name, bar), ...cells(item)];
  });
  return rows.length ? figureTable(columns, rows) : h("p", "blank", whenEmpty);
}

function costliest(costs: Cost[]): HTMLElement {
  const columns = ["Reducer", "Calls", "Failed", "Time", "Mean", "Slowest"];
  const look = { columns, whenEmpty: "No reducer has run yet." };
  return ranking(
    costs,
    (cost) => cost.time_us,
    look,
    ({ calls, failed, time_us, slowest_us }) => [
      ...[calls, failed].map(whole),
      ...[time_us, time_us / calls, slowest_us].map(duration),
    ],
  );
}

function mostConflicting(costs: Cost[]): HTMLElement {
  const columns = ["Reducer", "Run in parallel", "Run again", "Share"];
  const whenEmpty = "None. A conflict is a call that ran in parallel and had to run again.";
  return ranking(
    costs,
    (cost) => cost.conflicts,
    { columns, whenEmpty, colour: AMBER },
    ({ speculated, conflicts }) => [
      ...[speculated, conflicts].map(whole),
      `${brief((100 * conflicts) / speculated)}%`,
    ],
  );
}

function largest({ tables }: Memory): HTMLElement {
  const look = { columns: ["Table", "Rows", "Values", "Indexes"], whenEmpty: "No rows yet." };
  return ranking(
    tables,
    (table) => table.row_bytes + table.index_bytes,
    look,
    (table) => [whole(table.rows), bytes(table.row_bytes), bytes(table.index_bytes)],
  );
}

export const overview: View = ({ api }, signal) => {
  let seconds: Second[] = [];
  const fault = new Fault();
  const tiles = TILES.map(() => h("b", "", "–"));
  const charts = CHARTS.map(() => new Chart(signal));
  const [costs, conflicts, memory] = [h("div"), h("div"), h("div")];
  const minutes = [1, 5, 15].map((n) => [`${n * 60e6}`, `Last ${n} min`] as const);
  const period = select("Period", minutes, draw);

  function draw(): void {
    const last = seconds.at(-1);
    if (!last) return;
    TILES.forEach(([, read, text], at) => {
      const value = read(last);
      setText(tiles[at]!, value === null ? "–" : text(value));
    });
    const from = last.time - Number(period.value);
    const shown = seconds.filter(({ time }) => time >= from);
    const xs = shown.map(({ time }) => time);
    CHARTS.forEach(([, yText, lines], at) => {
      const series = lines.map(([name, read, colour]) => ({
        name,
        colour,
        values: shown.map(read),
      }));
      charts[at]!.show({ xs, series, from, xText: clock, yText });
    });
  }

  repeat(signal, 1000, fault.show, async () => {
    const path = `/figures?after=${seconds.at(-1)?.time ?? 0}`;
    const figures = await api.get<{ seconds: Second[]; reducers: Cost[] }>(path, signal);
    seconds = [...seconds, ...figures.seconds].slice(-SECONDS_KEPT);
    draw();
    fill(costs, costliest(figures.reducers));
    fill(conflicts, mostConflicting(figures.reducers));
  });
  repeat(signal, 5000, fault.show, async () =>
    fill(memory, largest(await api.get<Memory>("/memory", signal))),
  );

  return h(
    "div",
    "page",
    fault.element,
    h("div", "tiles", ...TILES.map(([title], at) => h("div", "card", title, tiles[at]))),
    h("div", "bar", period),
    h("div", "cards", ...CHARTS.map(([title], at) => card(title, charts[at]!.element))),
    h(
      "div",
      "cards wide",
      card("Costliest reducers", costs),
      card("Most conflicting reducers", conflicts),
      card("Memory by table", memory),
    ),
  );
};
