// The SQL editor. A query's result stays live and can be charted; a write runs once, when asked.

import type { Json, Result } from "../api.js";
import { Chart, type Plot } from "../chart.js";
import { Fault, button, h, select, setText, toggle } from "../dom.js";
import { brief, count, dateTime, duration, isNumeric, valueText, whole } from "../format.js";
import { keepFresh } from "../live-result.js";
import { type Schema, quote } from "../schema.js";
import { Sheet } from "../sheet.js";
import { Turns } from "../tasks.js";
import type { View } from "../world.js";

const CHART_ROWS_MAX = 5000;
const BARS_MAX = 200;
const SERIES_MAX = 6;

const TOKENS =
  /(--.*)|('(?:[^']|'')*'?)|"[^"]*"|\b(\d[\d.]*)\b|\b(select|from|where|group|order|by|having|limit|offset|join|left|on|using|as|and|or|not|in|is|null|like|between|case|when|then|else|end|distinct|asc|desc|insert|into|values|update|set|delete|exists|interval|true|false)\b/gi;

function highlighted(text: string): (Node | string)[] {
  const parts: (Node | string)[] = [];
  let done = 0;
  for (const found of text.matchAll(TOKENS)) {
    const kind = ["comment", "text", "figure", "keyword"].find((_, at) => found[at + 1]);
    parts.push(text.slice(done, found.index), h("span", kind, found[0]));
    done = found.index + found[0].length;
  }
  // Without the last, an empty last line would have no height.
  return [...parts, text.slice(done), "\n"];
}

function examples({ tables }: Schema): [sql: string, title: string][] {
  const since = (span: string) => `WHERE time > now() - INTERVAL '${span}'`;
  const log = `FROM commit_log ${since("1 minute")}`;
  const stored = tables.filter(({ kind }) => kind !== "event");
  const durable = tables.filter(({ kind }) => kind === "durable");
  return [
    ...stored.map(({ name }): [string, string] => [
      `SELECT * FROM ${quote(name)} LIMIT 100`,
      `Rows of ${name}`,
    ]),
    [
      `SELECT date_trunc('second', time) AS second, count(*) AS transactions\n${log}\nGROUP BY 1 ORDER BY 1`,
      "Commit log: transactions by second",
    ],
    [
      `SELECT reducer, count(*) AS calls\n${log}\nGROUP BY 1 ORDER BY 2 DESC`,
      "Commit log: calls by reducer",
    ],
    [
      `SELECT txn, time, cause, reducer, arguments, caller\nFROM commit_log ${since("10 seconds")}\nORDER BY txn DESC LIMIT 100`,
      "Commit log: the newest transactions",
    ],
    ...durable.map(({ name }): [string, string] => [
      `SELECT txn, time, reducer, kind, old, new\nFROM changes.${quote(name)} ${since("10 seconds")}\nLIMIT 100`,
      `Commit log: changes to ${name}`,
    ]),
  ];
}

/** The first column across, and each later column of numbers as a series. */
function plotOf({ columns, types, rows }: Result): Plot | undefined {
  const number = (value: Json | undefined) =>
    value !== null && Number.isFinite(Number(value)) ? Number(value) : null;
  const drawn = [...columns.keys()].filter((at) => at > 0 && isNumeric(types[at]!));
  if (!drawn.length) return undefined;
  const isTime = types[0] === "timestamp";
  const bars = !isTime && !(isNumeric(types[0]!) && rows.length > 30);
  const shown = bars
    ? rows.slice(0, BARS_MAX)
    : rows
        .slice(0, CHART_ROWS_MAX)
        .filter((row) => number(row[0]) !== null)
        .sort((a, b) => Number(a[0]) - Number(b[0]));
  const xs = shown.map((row, at) => (bars ? at : Number(row[0])));
  const isLong = (xs.at(-1) ?? 0) - (xs[0] ?? 0) > 86400e6;
  const timeText = (x: number) => dateTime(x).slice(...(isLong ? [0, 16] : [11, 19]));
  return {
    xs,
    bars,
    series: drawn
      .slice(0, SERIES_MAX)
      .map((at) => ({ name: columns[at]!, values: shown.map((row) => number(row[at])) })),
    xText: bars ? (x) => valueText(shown[x]![0]!, types[0]!) : isTime ? timeText : brief,
    yText: brief,
  };
}

export const sql: View = (world, signal) => {
  const [turns, fault, sheet, chart] = [
    new Turns(signal),
    new Fault(),
    new Sheet(),
    new Chart(signal),
  ];
  const [stored, offered] = [`worldkeep.sql.${world.api.name}`, examples(world.schema)];
  const status = h("span", { className: "faint status", role: "status", ariaLabel: "Result" });
  const noChart = h(
    "p",
    { className: "blank", hidden: true },
    "A chart needs a column of numbers after the first.",
  );
  const backdrop = h("pre", { ariaHidden: "true" });
  const editor = h("textarea", { ariaLabel: "SQL", spellcheck: false, oninput: edited });
  const at = h("input", { ariaLabel: "As of", placeholder: "As of, e.g. 10m ago" });
  let [isLive, hasChart] = [true, false];
  let last: { sql: string; result: Result; isPresent: boolean; took: string } | undefined;

  function edited(): void {
    backdrop.replaceChildren(...highlighted(editor.value));
    sessionStorage.setItem(stored, editor.value);
  }

  function drawChart(): void {
    const plot = hasChart && last ? plotOf(last.result) : undefined;
    [chart.element.hidden, noChart.hidden] = [!plot, !hasChart || !last || !!plot];
    if (plot) chart.show(plot);
  }

  function show(result: Result, how: string): void {
    last!.result = result;
    sheet.show(result);
    drawChart();
    setText(
      status,
      [count(result.rows.length, "row"), last!.took, how].filter(Boolean).join(" · "),
    );
  }

  function follow(): void {
    if (!last) return;
    const [turn, watcher] = [turns.next(), { show, report: fault.show }];
    if (isLive && last.isPresent) keepFresh(world, last.sql, last.result, watcher, turn);
    else show(last.result, last.isPresent ? "" : "in the past");
  }

  async function run(): Promise<void> {
    const [turn, sql, moment, started] = [
      turns.next(),
      editor.value,
      at.value.trim(),
      performance.now(),
    ];
    last = undefined;
    fault.show();
    setText(status, "Running…");
    stop.hidden = false;
    try {
      const result = await world.api.sql(sql, { signal: turn, at: moment });
      if (result.changed === undefined) {
        const took = duration((performance.now() - started) * 1000);
        last = { sql, result, isPresent: !moment, took };
      } else {
        setText(
          status,
          `${count(result.changed, "row")} changed · transaction ${whole(result.txn!)}`,
        );
      }
    } catch (error) {
      if (turn.aborted) return;
      setText(status, "");
      fault.show(error);
    }
    stop.hidden = true;
    if (last) return follow();
    sheet.show({ columns: [], types: [], rows: [] }, "");
    drawChart();
  }

  const stop = button("Stop", () => {
    turns.next();
    stop.hidden = true;
    setText(status, "Stopped. A write may still have run.");
  });
  const picker = select("Examples", [["", "Examples…"], ...offered], (text) => {
    [editor.value, picker.value] = [text, ""];
    edited();
    void run();
  });
  editor.onkeydown = at.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey || event.target === at)) return;
    event.preventDefault();
    void run();
  };
  editor.value = sessionStorage.getItem(stored) ?? offered[0]![0];
  stop.hidden = chart.element.hidden = true;
  edited();
  sheet.show({ columns: [], types: [], rows: [] }, "Ctrl+Enter runs the statement.");

  return h(
    "div",
    "pane",
    h("div", "editor", h("div", "", backdrop, editor)),
    h(
      "div",
      "bar",
      button("Run", () => void run(), "primary"),
      stop,
      picker,
      at,
      toggle("Live", isLive, (on) => {
        isLive = on;
        follow();
      }),
      toggle("Chart", hasChart, (on) => {
        hasChart = on;
        drawChart();
      }),
      status,
    ),
    fault.element,
    noChart,
    chart.element,
    sheet.element,
  );
};
