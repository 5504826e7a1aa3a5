// The list of hosts. Rows are kept and changed in place, so hundreds cost little to refresh.

import { button, h, setText } from "../../src/dom.js";
import { visible, whole } from "../../src/format.js";
import type { Host } from "./view.js";
import {
  ago,
  deedOf,
  hasFreshAlert,
  memoryOf,
  memoryShare,
  memoryTone,
  stateOf,
} from "./wording.js";

const TONES = ["bad", "warn", "busy", "good", "faint"];
const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Each puts first what an operator looks for. */
const COLUMNS: [title: string, rank: (host: Host) => number][] = [
  ["Host", () => 0],
  ["State", (host) => TONES.indexOf(stateOf(host)[1])],
  ["Heard", ({ link, heard_ms }) => (link === "online" ? Number.MAX_VALUE : (heard_ms ?? 0))],
  ["Memory", ({ status }) => -(memoryShare(status) ?? (status?.memory_bytes ?? 0) / 1e18)],
  ["Players", ({ status }) => -(status?.players ?? -1)],
  ["Last backup", ({ status }) => status?.backups[0]?.time_ms ?? 0],
  ["Last alert", ({ status }) => -(status?.alerts[0]?.time_ms ?? 0)],
];

class Row {
  readonly box: HTMLInputElement;
  readonly element: HTMLTableRowElement;
  private readonly state = h("span");
  private readonly order = h("small");
  private readonly heard = h("td", "faint");
  private readonly memory = h("span");
  private readonly level = h("i");
  private readonly gauge = h("span", "", this.level);
  private readonly players = h("td", "number");
  private readonly backup = h("td");
  private readonly alert = h("td");

  constructor(name: string, open: () => void, onchange: () => void) {
    this.box = h("input", { type: "checkbox", ariaLabel: `Select ${name}`, onchange });
    this.element = h(
      "tr",
      { onclick: open },
      h("td", { onclick: (event) => event.stopPropagation() }, this.box),
      h("td", "", h("button", "", name)),
      h("td", "", this.state, this.order),
      this.heard,
      h("td", "", this.memory, this.gauge),
      this.players,
      this.backup,
      this.alert,
    );
  }

  show(host: Host, now: number, isOpened: boolean): void {
    const { status, orders } = host;
    const [[label, tone], share, alert] = [stateOf(host), memoryShare(status), status?.alerts[0]];
    this.element.className = host.link === "online" ? "" : "stale";
    this.element.ariaCurrent = isOpened ? "true" : null;
    this.box.disabled = host.link === "revoked";
    this.box.checked &&= !this.box.disabled;
    this.state.className = `dot ${tone}`;
    setText(this.state, label);
    const waiting = orders.filter(({ state }) => state === "waiting");
    setText(this.order, waiting.length ? `${waiting.length} waiting` : "");
    this.order.title = waiting.map(({ order }) => deedOf(order)).join("\n");
    setText(this.heard, ago(now, host.heard_ms));
    setText(this.memory, status ? memoryOf(status) : "–");
    this.gauge.hidden = share === undefined;
    this.gauge.className = `gauge ${memoryTone(share ?? 0)}`;
    this.level.style.width = `${Math.round(100 * Math.min(1, share ?? 0))}%`;
    setText(this.players, typeof status?.players === "number" ? whole(status.players) : "–");
    setText(this.backup, ago(now, status?.backups[0]?.time_ms));
    this.alert.className = hasFreshAlert(host, now) ? "warn" : "faint";
    this.alert.title = visible(alert?.text ?? "");
    setText(this.alert, alert ? `${ago(now, alert.time_ms)}: ${visible(alert.text)}` : "–");
  }
}

export class HostTable {
  private readonly rows = new Map<string, Row>();
  private readonly body = h("tbody");
  private readonly blank = h("p", "blank");
  private readonly all = h("input", { type: "checkbox", ariaLabel: "Select every host shown" });
  private readonly heads = COLUMNS.map(([title], at) => {
    const sort = () => {
      this.sorting = [at, this.sorting[0] === at ? -this.sorting[1] : 1];
      this.redraw();
    };
    return h("th", title === "Players" ? "number" : "", button(title, sort));
  });
  readonly element: HTMLElement;
  private sorting: [column: number, direction: number] = [0, 1];
  private shown: string[] = [];

  constructor(
    private readonly open: (name: string) => void,
    private readonly redraw: () => void,
  ) {
    this.all.onchange = () => {
      for (const { box } of this.rows.values()) box.checked = this.all.checked;
      redraw();
    };
    const head = h("thead", "", h("tr", "", h("th", "", this.all), ...this.heads));
    const table = h("table", { ariaLabel: "Hosts" }, head, this.body);
    this.element = h("div", "sheet", h("div", "rows hosts", table, this.blank));
  }

  /** In the order shown. A host that is not shown is not selected. */
  get selected(): string[] {
    return this.shown.filter((name) => this.rows.get(name)!.box.checked);
  }

  show(hosts: Host[], now: number, opened: string | undefined, whenEmpty: string): void {
    const [column, direction] = this.sorting;
    const rank = COLUMNS[column]![1];
    const sorted = hosts.toSorted(
      (a, b) => direction * (rank(a) - rank(b) || byName(a.name, b.name)),
    );
    this.shown = sorted.map(({ name }) => name);
    const names = new Set(this.shown);
    for (const [name, row] of this.rows) {
      if (!names.has(name) && this.rows.delete(name)) row.element.remove();
    }
    sorted.forEach((host, at) => {
      const { name } = host;
      const row = this.rows.get(name) ?? new Row(name, () => this.open(name), this.redraw);
      this.rows.set(name, row);
      row.show(host, now, name === opened);
      const present = this.body.children[at] ?? null;
      if (present !== row.element) this.body.insertBefore(row.element, present);
    });
    const sort = direction > 0 ? "ascending" : "descending";
    this.heads.forEach((head, at) => (head.ariaSort = at === column ? sort : null));
    const { length } = this.selected;
    this.all.checked = length > 0 && length === hosts.filter((h) => h.link !== "revoked").length;
    this.all.indeterminate = length > 0 && !this.all.checked;
    setText(this.blank, hosts.length ? "" : whenEmpty);
  }
}
