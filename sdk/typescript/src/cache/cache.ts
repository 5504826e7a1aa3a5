// Every table of the cache, so that they change together.

import { TickClock } from "../clock.js";
import type { Dispatcher } from "../listeners.js";
import type { Row, TableDef } from "../schema.js";
import type { Key } from "./keys.js";
import { CachedTable } from "./table.js";

export class Cache {
  readonly unsettled = new Set<CachedTable>();
  ticks = new TickClock(1);
  /** When the frame that is being drawn began, if the program polls. */
  frameTime: number | undefined;
  private readonly tables = new Map<string, CachedTable>();
  private events: [CachedTable, () => Row][] = [];
  /** How often each event of this message has come, in all and through each view. */
  private readonly heard = new Map<string, { most: number; by: Map<object, number> }>();

  constructor(
    private readonly dispatcher: Dispatcher,
    generated: readonly TableDef[],
  ) {
    for (const def of generated)
      this.tables.set(def.name, new CachedTable(this, dispatcher, def.name, def));
  }

  table(name: string): CachedTable {
    let table = this.tables.get(name);
    if (!table) this.tables.set(name, (table = new CachedTable(this, this.dispatcher, name)));
    return table;
  }

  /** The table that stands for one of the server's, which may have been renamed. */
  tableFor({ name, renamed_from: former }: TableDef): CachedTable {
    const isKnown = (it: string) => this.tables.get(it)?.isGenerated;
    return this.table(former !== undefined && !isKnown(name) && isKnown(former) ? former : name);
  }

  /** The tick that interpolation takes for the present. All of a frame has the same. */
  momentTick(): number {
    return this.ticks.tick(this.frameTime ?? performance.now());
  }

  hear(view: object, table: CachedTable, key: Key, event: () => Row): void {
    const name = `${table.name} ${key}`;
    const heard = this.heard.get(name) ?? { most: 0, by: new Map<object, number>() };
    const count = (heard.by.get(view) ?? 0) + 1;
    if (count > heard.most) this.events.push([table, event]);
    this.heard.set(name, { most: Math.max(heard.most, count), by: heard.by.set(view, count) });
  }

  /** Shows every change, and queues the callbacks of rows and then those of events. */
  settle(): void {
    for (const table of this.unsettled) table.settle();
    this.unsettled.clear();
    if (this.events.length === 0) return;
    for (const [table, event] of this.events) {
      try {
        table.events.emit(event());
      } catch (error) {
        this.dispatcher.report(error);
      }
    }
    this.events = [];
    this.heard.clear();
  }
}
