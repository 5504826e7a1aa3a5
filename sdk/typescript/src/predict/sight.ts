// What the cache shows of one of a module's tables, and what it proves about the rest.

import type { AreaQuery, Query } from "../api.js";
import { type Key, areEqual, keyOf } from "../cache/keys.js";
import { Layout, type Leaves } from "../cache/layout.js";
import type { CachedTable, Entry } from "../cache/table.js";
import type { View } from "../cache/view.js";
import type { Identity, TableDef, Value } from "../schema.js";
import type { Subscriptions } from "../subscriptions.js";
import { Reader } from "../wire/bytes.js";
import { encodeKey } from "../wire/query.js";

export interface Circle {
  space: bigint;
  x: number;
  y: number;
  radius: number;
}

/** Thrown when only the server can tell. It is made once, since a stack trace is dear. */
export const WAIT = new Error("the call must wait for the server");

export class Sight {
  readonly layout: Layout;
  readonly hasLatest: boolean;
  /** The rows that look-ups by other unique keys last found. */
  private readonly hints = new Map<string, Entry>();

  constructor(
    readonly def: TableDef,
    private readonly subscriptions: Subscriptions,
    private readonly sender: () => Identity | undefined,
  ) {
    this.layout = new Layout(def);
    this.hasLatest = this.layout.leaves.some((leaf) => leaf.latest);
  }

  get table(): CachedTable {
    return this.subscriptions.cache.tableFor(this.def);
  }

  /** Whether the server has sent rows of it, with the columns that the module has. */
  get isReadable(): boolean {
    return (
      this.def.public === true && this.table.source?.layout.signature === this.layout.signature
    );
  }

  /** An entry's row as the server has it. */
  leavesOf(entry: Entry | undefined): Leaves | undefined {
    const part = entry?.best;
    if (part && part.source.layout.signature !== this.layout.signature) throw WAIT;
    return part?.leaves;
  }

  /** The server's row with these values in some leaves, which are a unique key. */
  search(leaves: readonly number[], values: readonly Value[]): Entry | undefined {
    const name = `${leaves} ${keyOf(this.layout.typesAt(leaves), values)}`;
    const fits = (entry: Entry | undefined) => hasValues(this.leavesOf(entry), leaves, values);
    const hint = this.hints.get(name);
    if (fits(hint)) return hint;
    if (this.hints.size > this.table.entries.size) this.hints.clear();
    for (const entry of this.table.entries.values()) {
      if (fits(entry)) return this.hints.set(name, entry).get(name);
    }
    return undefined;
  }

  /** Whether the cache has every row. */
  get isWhole(): boolean {
    return this.provers().some(
      ({ query, view }) => isWholeTable(query) && view.sources[0]!.table === this.table,
    );
  }

  /** Whether the cache would have the row with this primary key, as a component of an area's entity. */
  coversKey(key: Key): boolean {
    const isIn = (view: View) =>
      view.sources[0]!.table!.entries.get(key)?.parts.some((part) => part.view === view);
    return this.provers().some(
      ({ query, view }) =>
        "area" in query && view.sources.some((it) => it.table === this.table) && isIn(view),
    );
  }

  /** Whether the cache has every row in a circle. */
  coversCircle({ space, x, y, radius }: Circle): boolean {
    return this.provers().some(({ query, view }) => {
      if (!("area" in query) || view.sources[0]!.table !== this.table) return false;
      const focus = this.focusOf(query);
      return (
        focus?.space === space && Math.hypot(x - focus.x, y - focus.y) + radius <= query.radius
      );
    });
  }

  /** Gets the place of rows. */
  locator(): (leaves: Leaves) => Omit<Circle, "radius"> {
    const { grid } = this.def;
    const [x, y, space] = [grid?.x, grid?.y, grid?.space].map((path) => this.layout.find(path));
    return (leaves) => ({
      space: BigInt((leaves[space!] as number | undefined) ?? 0),
      x: leaves[x!] as number,
      y: leaves[y!] as number,
    });
  }

  private focusOf({ focus }: AreaQuery): Omit<Circle, "radius"> | undefined {
    if ("x" in focus) return { ...focus, space: BigInt(focus.space ?? 0) };
    const { layout } = this;
    let key: Key | undefined;
    if ("sender" in focus) {
      const { table, column } = focus.sender;
      key = this.subscriptions.cache.table(table).keyWhere(column, this.sender()!);
    } else {
      const reader = new Reader(
        "key" in focus ? focus.key : encodeKey(this.def.name, this.table.shape, focus.entity),
      );
      key = keyOf(
        layout.typesAt(layout.keyLeaves),
        layout.keyLeaves.map((at) => layout.leaves[at]!.decode(reader)),
      );
    }
    const leaves = key === undefined ? undefined : this.leavesOf(this.table.entries.get(key));
    return leaves && this.locator()(leaves);
  }

  /** The subscriptions that have been ready. None proves anything of a table with row rules. */
  private provers(): { query: Query; view: View }[] {
    if (this.def.row_rules?.length) return [];
    return [...this.subscriptions.active.values()].flatMap(({ query, lastReady: view }) =>
      view ? [{ query, view }] : [],
    );
  }
}

function isWholeTable(query: Query): boolean {
  return (
    "table" in query ||
    ("sql" in query && /^\s*select\s*\*\s*from\s+("\w+"|\w+)\s*;?\s*$/i.test(query.sql))
  );
}

export function hasValues(
  row: Leaves | null | undefined,
  leaves: readonly number[],
  values: readonly Value[],
): boolean {
  return !!row && leaves.every((leaf, at) => areEqual(row[leaf], values[at]));
}
