// Look-ups in the cache. An index is built at its first use, so an unused one costs nothing.

import {
  type IndexDef,
  type Row,
  type TableDef,
  type Type,
  type Value,
  propertyOf,
  typesOf,
} from "../schema.js";
import { type Key, compareLists, keyOf } from "./keys.js";
import type { Entry } from "./table.js";

export class Index {
  private readonly properties: string[];
  private readonly types: Type[];
  /** The types of the columns that entries are grouped by: the first, or all of a unique key. */
  private readonly grouped: Type[];
  private groups: Map<Key, Set<Entry>> | undefined;

  constructor(
    table: TableDef,
    private readonly def: IndexDef,
    private readonly entries: ReadonlyMap<Key, Entry>,
  ) {
    this.properties = def.columns.map((at) => propertyOf(table.columns[at]!));
    this.types = typesOf(table, def);
    this.grouped = def.kind === "ordered" ? this.types.slice(0, 1) : this.types;
  }

  find(...key: Value[]): Row | undefined {
    return this.def.kind === "ordered" ? this.filter(...key)[0] : this.findEntry(key)?.shown;
  }

  findEntry(key: readonly unknown[]): Entry | undefined {
    // Two rows share a key only while one is left from a lost link, and that one came first.
    let found;
    for (const entry of this.group(key)) found = entry;
    return found;
  }

  filter(...given: (Value | undefined)[]): Row[] {
    const end = given.indexOf(undefined);
    const first = given.slice(0, end < 0 ? this.types.length : end) as Value[];
    const found = [];
    for (const { shown } of first.length < this.grouped.length
      ? this.entries.values()
      : this.group(first)) {
      const key = shown && this.valuesOf(shown);
      if (key && compareLists(this.types, key, first) === 0) found.push({ key, shown });
    }
    return found.sort((a, b) => compareLists(this.types, a.key, b.key)).map((it) => it.shown);
  }

  move(entry: Entry, old: Row | undefined, row: Row | undefined): void {
    const { groups } = this;
    if (!groups) return;
    const from = old && keyOf(this.grouped, this.valuesOf(old));
    const to = row && keyOf(this.grouped, this.valuesOf(row));
    if (from === to) return;
    if (from !== undefined) {
      const group = groups.get(from)!;
      if (group.delete(entry) && group.size === 0) groups.delete(from);
    }
    if (to !== undefined) groups.set(to, (groups.get(to) ?? new Set<Entry>()).add(entry));
  }

  private group(key: readonly unknown[]): Iterable<Entry> {
    if (!this.groups) {
      this.groups = new Map();
      for (const entry of this.entries.values()) this.move(entry, undefined, entry.shown);
    }
    return this.groups.get(keyOf(this.grouped, key)) ?? [];
  }

  private valuesOf(row: Row): Value[] {
    return this.properties.map((name) => row[name] as Value);
  }
}
