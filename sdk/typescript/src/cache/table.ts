// One table of the cache: the union of what views hold of it, under what predictions have changed.
//
// Views and predictions only mark entries. What a program reads changes in `settle` alone.

import type { EventTable, Table } from "../api.js";
import { type Dispatcher, Listeners, type Off } from "../listeners.js";
import {
  type IndexDef,
  type Row,
  type TableDef,
  type Value,
  primaryKeyOf,
  propertyOf,
} from "../schema.js";
import type { Cache } from "./cache.js";
import { Index } from "./indexes.js";
import { type Key, areEqual } from "./keys.js";
import type { Layout, Leaves, MakeRow } from "./layout.js";
import type { Part } from "./view.js";

/** A row as a prediction has left it. */
export interface Guess {
  readonly leaves: Leaves;
  readonly makeRow: MakeRow;
}

export class Entry {
  /** Each view's copy of the row. */
  readonly parts: Part[] = [];
  /** `null` if a prediction has deleted the row. */
  guess: Guess | null | undefined = undefined;
  shown: Row | undefined = undefined;
  isMarked = false;

  constructor(readonly key: Key) {}

  /** Whether one view has it twice, as it does equal rows of a table with no key. */
  get mayBeSeveral(): boolean {
    return new Set(this.parts.map((part) => part.view)).size < this.parts.length;
  }

  /** The copy that counts: one from this connection before one from the last, then an exact one. */
  get best(): Part | undefined {
    let best = this.parts[0];
    for (let at = 1; at < this.parts.length; at++) {
      if (this.parts[at]!.rank > best!.rank) best = this.parts[at];
    }
    return best;
  }
}

export class CachedTable implements Table, EventTable {
  readonly entries = new Map<Key, Entry>();
  readonly by: Record<string, Index> = Object.create(null);
  /** The server's layout, and how its rows become this table's. */
  source: { layout: Layout; makeRow: MakeRow } | undefined;
  size = 0;
  /** Counts the changes to what views hold. */
  revision = 0;
  readonly events: Listeners<[Row]>;
  private readonly inserts: Listeners<[Row]>;
  private readonly updates: Listeners<[Row, Row]>;
  private readonly deletes: Listeners<[Row]>;
  private indexes: Index[] = [];
  private marked: Entry[] = [];
  /** The columns and indexes of rows that have no generated type, as of the last `settle`. */
  private adopted: Layout | undefined;

  constructor(
    private readonly cache: Cache,
    private readonly dispatcher: Dispatcher,
    readonly name: string,
    private readonly generated?: TableDef,
  ) {
    this.events = new Listeners(dispatcher);
    this.inserts = new Listeners(dispatcher);
    this.updates = new Listeners(dispatcher);
    this.deletes = new Listeners(dispatcher);
    if (generated) this.index(generated);
  }

  get definition(): TableDef | undefined {
    return this.source?.layout.def;
  }

  /** The definition that the program's rows follow. */
  get shape(): TableDef | undefined {
    return this.generated ?? this.definition;
  }

  get isGenerated(): boolean {
    return this.generated !== undefined;
  }

  *[Symbol.iterator](): Iterator<Row> {
    for (const { shown } of this.entries.values()) if (shown) yield shown;
  }

  rows(): Row[] {
    const rows = [];
    for (const { shown } of this.entries.values()) if (shown) rows.push(shown);
    return rows;
  }

  interpolated(row: Row): Row {
    const entry = this.entryOf(row);
    return entry?.shown ? interpolate(entry, this.cache.momentTick()) : row;
  }

  interpolatedRows(): Row[] {
    const [rows, now] = [[] as Row[], this.cache.momentTick()];
    for (const entry of this.entries.values()) if (entry.shown) rows.push(interpolate(entry, now));
    return rows;
  }

  on(callback: (event: Row) => void): Off {
    return this.events.add(callback);
  }

  onInsert(callback: (row: Row) => void): Off {
    return this.inserts.add(callback);
  }

  onUpdate(callback: (row: Row, old: Row) => void): Off {
    return this.updates.add(callback);
  }

  onDelete(callback: (row: Row) => void): Off {
    return this.deletes.add(callback);
  }

  /** Takes a view's layout of this table. It throws if the generated columns are not all there. */
  bind(layout: Layout): MakeRow {
    const makeRow = layout.rowMaker((this.generated ?? layout.def).columns);
    this.source = { layout, makeRow };
    this.revision++;
    this.cache.unsettled.add(this);
    return makeRow;
  }

  entry(key: Key): Entry {
    let entry = this.entries.get(key);
    if (!entry) this.entries.set(key, (entry = new Entry(key)));
    return entry;
  }

  /** The key of the row that has a value in a unique column, which has its name on the server. */
  keyWhere(column: string, value: Value): Key | undefined {
    const { columns = [], indexes = [] } = this.shape ?? {};
    const isOnIt = (it: IndexDef) =>
      it.kind !== "ordered" && it.columns.length === 1 && columns[it.columns[0]!]!.name === column;
    return this.indexes[indexes.findIndex(isOnIt)]?.findEntry([value])?.key;
  }

  mark(entry: Entry): void {
    if (entry.isMarked) return;
    entry.isMarked = true;
    if (this.marked.push(entry) === 1) this.cache.unsettled.add(this);
  }

  /** Shows what has changed, and queues the callbacks. */
  settle(): void {
    const layout = this.source?.layout;
    if (!this.generated && layout && layout !== this.adopted) {
      if (describe(layout) !== describe(this.adopted)) this.index(layout.def);
    }
    this.adopted = layout;
    const inserted = [];
    for (const entry of this.marked.splice(0)) {
      entry.isMarked = false;
      const [old, row] = [entry.shown, this.rowOf(entry)];
      if (entry.parts.length === 0 && entry.guess === undefined) this.entries.delete(entry.key);
      if (areEqual(old, row)) continue;
      entry.shown = row;
      for (const index of this.indexes) index.move(entry, old, row);
      if (old && row) this.updates.emit(row, old);
      else if (row) inserted.push(row);
      else this.deletes.emit(old!);
      this.size += Number(!old) - Number(!row);
    }
    // After the deletes, so that a program which keeps rows by some unique value ends up right.
    for (const row of inserted) this.inserts.emit(row);
  }

  private rowOf(entry: Entry): Row | undefined {
    const copy = entry.guess === undefined ? entry.best : entry.guess;
    try {
      return copy?.makeRow(copy.leaves);
    } catch (error) {
      // A value that the generated type cannot hold. The row is left out while it has it.
      this.dispatcher.report(error);
      return undefined;
    }
  }

  private entryOf(row: Row): Entry | undefined {
    const { shape } = this;
    const primary = shape && primaryKeyOf(shape);
    if (!primary) return undefined;
    const values = primary.columns.map((at) => row[propertyOf(shape.columns[at]!)]);
    return this.indexes[shape.indexes!.indexOf(primary)]?.findEntry(values);
  }

  private index(def: TableDef): void {
    for (const name in this.by) delete this.by[name];
    this.indexes = (def.indexes ?? []).map(
      (it) => (this.by[propertyOf(it)] = new Index(def, it, this.entries)),
    );
  }
}

const describe = (layout?: Layout) =>
  layout && layout.signature + JSON.stringify(layout.def.indexes);

function interpolate(entry: Entry, now: number): Row {
  let source: Part | undefined;
  if (entry.guess !== undefined) return entry.shown!;
  for (const part of entry.parts) {
    // Its area's copy trails the prediction, and would take the row back.
    if (part.view.owner.isPin) return entry.shown!;
    if (part.track && !part.view.isStale) source ??= part;
  }
  const leaves = source?.track!.sample(now, entry.best!.leaves);
  return leaves ? source!.makeRow(leaves) : entry.shown!;
}
