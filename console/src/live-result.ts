// A query's result, kept up to date: by a subscription where one can be had, or else by asking again.

import type { Result } from "./api.js";
import { repeat, sleep } from "./tasks.js";
import type { World } from "./world.js";

/** A larger result is not kept up to date, since each change would redraw from all of it. */
const LIVE_ROWS_MAX = 10_000;
export const EVENTS_KEPT = 1000;
const POLL_MS = 2000;
const REDRAW_MS = 100;

export interface Watcher {
  /** `how` says how the result is being kept fresh. */
  show(result: Result, how: string): void;
  report(error?: unknown): void;
}

/** `first` is what the query has just given, which shows that it is no write. */
export function keepFresh(
  { api, link }: World,
  sql: string,
  first: Result,
  { show, report }: Watcher,
  signal: AbortSignal,
): void {
  if (first.rows.length > LIVE_ROWS_MAX) return show(first, "too many to keep live");
  show(first, "");
  const poll = async () => {
    show(first, "refreshing");
    await sleep(POLL_MS);
    repeat(signal, POLL_MS, report, async () => show(await api.sql(sql, { signal }), "refreshing"));
  };
  link.watch(sql, signal, {
    restMs: REDRAW_MS,
    rows: (rows) => show((first = { ...first, rows }), "live"),
    // Only a select over an event table has these, and it has no rows of its own.
    events: (fresh) => {
      const rows = [...fresh.toReversed(), ...first.rows].slice(0, EVENTS_KEPT);
      show((first = { ...first, rows }), "live");
    },
    refused: () => void poll(),
  });
}
