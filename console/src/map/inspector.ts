// The exact row behind a dot, and the rows of other tables that share its key.

import type { Result } from "../api.js";
import { Fault, button, fill, h, setText, toggle } from "../dom.js";
import { valueText } from "../format.js";
import { type Table, quote } from "../schema.js";
import { repeat } from "../tasks.js";
import type { World } from "../world.js";
import type { Layer, Placed } from "./layer.js";

const REFRESH_MS = 500;
/** Each is one more query on every refresh. */
const COMPANIONS_MAX = 6;

export interface Inspection {
  layer: Layer;
  row: Placed;
  space: string;
  moment(): string | undefined;
  /** Hears where the row is, which may be far from what the map has fetched. */
  found(row: Placed): void;
  follow(on: boolean): void;
  close(): void;
}

function section(table: Table) {
  const values = table.columns.map(() => h("dd"));
  const pairs = table.columns.flatMap(({ name }, at) => [h("dt", "", name), values[at]]);
  const element = h("div", { hidden: true }, h("h3", "", table.name), h("dl", "", ...pairs));
  const show = ({ rows: [row], types }: Result) => {
    element.hidden = !row;
    row?.forEach((value, at) => values[at] && setText(values[at], valueText(value, types[at]!)));
  };
  return { table, element, show };
}

export function inspector({ api }: World, it: Inspection, signal: AbortSignal): HTMLElement {
  const { layer, row } = it;
  const [fault, absent] = [new Fault(), h("p", "faint")];
  const sections = [layer.table, ...layer.companions.slice(0, COMPANIONS_MAX)].map(section);
  const condition = layer.key.length ? layer.hasKey() : layer.standingAt(row, it.space);
  let shownAt: string | undefined;

  repeat(signal, REFRESH_MS, fault.show, async () => {
    const at = it.moment();
    if (at && at === shownAt) return;
    for (const { table, show } of sections) {
      const sql = `SELECT * FROM ${quote(table.name)} WHERE ${condition} LIMIT 1`;
      const result = await api.sql(sql, { signal, at, parameters: row.key });
      show(result);
      if (table === layer.table) layer.place(result.columns, result.rows).forEach(it.found);
    }
    const why = at ? "This row did not exist then." : "This row is gone.";
    setText(absent, sections[0]!.element.hidden ? why : "");
    shownAt = at;
  });

  const close = button("×", it.close, "quiet");
  close.ariaLabel = "Close";
  const element = h("aside", { className: "card inspector", ariaLabel: "Row" });
  fill(
    element,
    h("div", "bar", h("h2", "", "Row"), toggle("Follow", false, it.follow), close),
    fault.element,
    absent,
    ...sections.map((part) => part.element),
  );
  return element;
}
