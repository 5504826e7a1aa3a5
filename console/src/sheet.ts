// The rows of a result. Only those in sight are in the document, so there may be very many.

import type { Result } from "./api.js";
import { button, fill, h, setText } from "./dom.js";
import { isNumeric, valueText, visible } from "./format.js";

/** As in the style sheet. */
const ROW_PX = 30;
const ROWS_DRAWN = 80;
/** A browser cannot scroll much further. */
const ROWS_MAX = 500_000;
const CELL_CHARS_MAX = 400;

export interface Sorting {
  mark(column: string): string;
  choose(column: string): void;
}

export class Sheet {
  private readonly head = h("tr");
  private readonly body = h("tbody");
  private readonly table = h("table", "", h("thead", "", this.head), this.body);
  private readonly paper = h("div", "", this.table);
  private readonly blank = h("p", "blank");
  private readonly scroller = h("div", { className: "rows", tabIndex: 0 }, this.paper, this.blank);
  private readonly detail = h("pre", { className: "detail", hidden: true });
  readonly element = h("div", "sheet", this.scroller, this.detail);
  private result: Result = { columns: [], types: [], rows: [] };
  private heading = "";

  constructor(private readonly sorting?: Sorting) {
    this.scroller.onscroll = () => this.draw();
    this.body.onclick = ({ target }) => {
      if (target instanceof HTMLTableCellElement) this.open(target);
    };
  }

  show(result: Result, whenEmpty = "No rows."): void {
    this.result = result;
    const marks = result.columns.map((name) => this.sorting?.mark(name) ?? "");
    const heading = JSON.stringify([result.columns, result.types, marks]);
    if (heading !== this.heading) {
      this.heading = heading;
      this.detail.hidden = true;
      const cells = result.columns.map((name, at) => {
        const label = visible(name) + marks[at];
        const title = this.sorting ? button(label, () => this.sorting!.choose(name)) : label;
        return h("th", this.classOf(at), title, h("small", "", result.types[at]));
      });
      fill(this.head, ...cells, h("th", "rest"));
      fill(this.body);
    }
    setText(this.blank, result.rows.length ? "" : whenEmpty);
    this.draw();
  }

  private classOf(column: number): string {
    const type = this.result.types[column] ?? "";
    return !isNumeric(type) ? "" : type[0] === "f" ? "number float" : "number";
  }

  private get first(): number {
    const last = Math.min(this.result.rows.length, ROWS_MAX) - ROWS_DRAWN;
    return Math.max(0, Math.min(Math.floor(this.scroller.scrollTop / ROW_PX) - 10, last));
  }

  private draw(): void {
    const { first, body, result } = this;
    const rows = result.rows.slice(first, first + ROWS_DRAWN);
    const below = Math.min(result.rows.length, ROWS_MAX) - first - rows.length;
    this.paper.style.padding = `${first * ROW_PX}px 0 ${below * ROW_PX}px`;
    while (body.rows.length > rows.length) body.deleteRow(-1);
    rows.forEach((values, at) => {
      const cells = () => result.columns.map((_, column) => h("td", this.classOf(column)));
      const row = body.rows[at] ?? body.appendChild(h("tr", "", ...cells(), h("td")));
      result.types.forEach((type, column) => {
        const [cell, value] = [row.cells[column]!, values[column] ?? null];
        setText(cell, valueText(value, type).slice(0, CELL_CHARS_MAX));
        cell.classList.toggle("null", value === null);
      });
    });
  }

  /** Shows the whole of a value that its cell cuts short. */
  private open(cell: HTMLTableCellElement): void {
    const row = (cell.parentElement as HTMLTableRowElement).sectionRowIndex + this.first;
    const value = this.result.rows[row]?.[cell.cellIndex];
    this.detail.hidden = value === undefined || cell.scrollWidth <= cell.clientWidth;
    const text = typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2);
    setText(this.detail, text.split("\n").map(visible).join("\n"));
  }
}

/** A short table of figures. The first column is a name, and the rest are set to the right. */
export function figureTable(columns: string[], rows: (Node | string)[][]): HTMLElement {
  const line = (tag: "th" | "td", cells: (Node | string)[]) =>
    h("tr", "", ...cells.map((cell, at) => h(tag, at ? "number" : "", cell)));
  const body = h("tbody", "", ...rows.map((cells) => line("td", cells)));
  return h("table", "figures", h("thead", "", line("th", columns)), body);
}
