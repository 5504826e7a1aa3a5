// One run of a reducer over the cache and the predictions before it.
//
// Each operation gives the answer that the server would, or throws `WAIT`. It never guesses that a
// row is absent just because the cache lacks it.

import { type Key, areEqual, compareLists, keyOf } from "../cache/keys.js";
import type { Leaves } from "../cache/layout.js";
import type { IndexDef, Value } from "../schema.js";
import { Reader, Writer } from "../wire/bytes.js";
import { type Circle, type Sight, WAIT, hasValues } from "./sight.js";

/** For each table, the rows that have changed. `null` is a deletion. */
export type Changes = Map<Sight, Map<Key, Leaves | null>>;

/** The server would refuse the operation too, and the reducer may go on. */
export class Refusal extends Error {}

export interface Answer {
  count: number;
  bytes: Uint8Array;
}

export interface Bound {
  isIncluded: boolean;
  values: Uint8Array;
}

export type Selection =
  | { kind: "all" }
  | { kind: "equal"; row: Uint8Array }
  | { kind: "range"; index: number; isDescending: boolean; lower?: Bound; upper?: Bound }
  | { kind: "circle"; circle: Circle; isNearestFirst: boolean };

export function record(changes: Changes, sight: Sight, key: Key, row: Leaves | null): void {
  changes.set(sight, (changes.get(sight) ?? new Map()).set(key, row));
}

export class Operations {
  readonly changes: Changes = new Map();

  constructor(
    private readonly sights: readonly Sight[],
    private readonly earlier: Changes,
    /** Gets every table that is looked at. */
    private readonly reads: Set<Sight>,
  ) {}

  get(table: number, index: number, key: Uint8Array, column: number): Answer {
    const sight = this.open(table);
    const row = this.findEncoded(sight, index, key);
    return answer(sight, row ? [row] : [], sight.layout.columnLeaves[column]);
  }

  insert(table: number, bytes: Uint8Array): number {
    if (this.sights[table]!.def.kind === "event") return 0;
    const sight = this.open(table);
    const { layout, def } = sight;
    const row = layout.read(new Reader(bytes));
    const draws = def.columns.some((it, at) => it.auto_increment && !layout.columns[at]!(row));
    if (draws) throw WAIT;
    // The cache cannot hold two equal rows of a table with no key.
    if (!layout.hasPrimaryKey && (!sight.isWhole || this.row(sight, layout.keyOf(row)))) throw WAIT;
    this.store(sight, undefined, row);
    return 0;
  }

  update(table: number, index: number, bytes: Uint8Array): boolean {
    const sight = this.open(table);
    const [row, def] = [sight.layout.read(new Reader(bytes)), sight.def.indexes![index]!];
    const old = this.find(sight, def, pick(row, sight.layout.leavesOf(def.columns)));
    if (old) this.store(sight, old, row);
    return old !== undefined;
  }

  set(table: number, index: number, key: Uint8Array, column: number, value: Uint8Array): boolean {
    const sight = this.open(table);
    const old = this.findEncoded(sight, index, key);
    if (!old) return false;
    const [row, leaves] = [old.slice(), sight.layout.columnLeaves[column]!];
    readLeaves(sight, leaves, value).forEach((each, at) => (row[leaves[at]!] = each));
    this.store(sight, old, row);
    return true;
  }

  delete(table: number, index: number, key: Uint8Array): boolean {
    const sight = this.open(table);
    const row = this.findEncoded(sight, index, key);
    if (row) record(this.changes, sight, sight.layout.keyOf(row), null);
    return row !== undefined;
  }

  select(table: number, selection: Selection, limit: number): Answer {
    const sight = this.open(table);
    return answer(sight, this.choose(sight, selection).slice(0, limit));
  }

  deleteWhere(table: number, selection: Selection, limit: number): number {
    const sight = this.open(table);
    const rows = this.choose(sight, selection).slice(0, limit);
    for (const row of rows) record(this.changes, sight, sight.layout.keyOf(row), null);
    return rows.length;
  }

  count(table: number): number {
    return this.choose(this.open(table), { kind: "all" }).length;
  }

  private open(table: number): Sight {
    const sight = this.sights[table]!;
    this.reads.add(sight);
    if (!sight.isReadable) throw WAIT;
    return sight;
  }

  /** `null` if a prediction has deleted it. */
  private row(sight: Sight, key: Key): Leaves | null | undefined {
    for (const changes of [this.changes, this.earlier]) {
      const row = changes.get(sight)?.get(key);
      if (row !== undefined) return row;
    }
    return sight.leavesOf(sight.table.entries.get(key));
  }

  private changedKeys(sight: Sight): Key[] {
    return [this.earlier, this.changes].flatMap((changes) => [
      ...(changes.get(sight)?.keys() ?? []),
    ]);
  }

  private findEncoded(sight: Sight, at: number, key: Uint8Array): Leaves | undefined {
    const index = sight.def.indexes![at]!;
    return this.find(sight, index, readLeaves(sight, sight.layout.leavesOf(index.columns), key));
  }

  private find(sight: Sight, index: IndexDef, values: Value[]): Leaves | undefined {
    const leaves = sight.layout.leavesOf(index.columns);
    if (index.kind === "primary") {
      const key = keyOf(sight.layout.typesAt(leaves), values);
      const row = this.row(sight, key);
      if (row === undefined && !sight.isWhole && !sight.coversKey(key)) throw WAIT;
      return row ?? undefined;
    }
    // If the server's row with this key has been changed since, no other there can have it.
    const held = sight.search(leaves, values);
    for (const key of [...(held ? [held.key] : []), ...this.changedKeys(sight)]) {
      const row = this.row(sight, key);
      if (hasValues(row, leaves, values)) return row!;
    }
    if (!held && !sight.isWhole) throw WAIT;
    return undefined;
  }

  private store(sight: Sight, old: Leaves | undefined, row: Leaves): void {
    const { layout, def } = sight;
    for (const index of def.indexes ?? []) {
      const leaves = layout.leavesOf(index.columns);
      if (index.kind === "ordered" || hasValues(old, leaves, pick(row, leaves))) continue;
      if (old && index.kind === "primary")
        throw new Refusal(`the primary key of \`${def.name}\` cannot change`);
      if (this.find(sight, index, pick(row, leaves)))
        throw new Refusal(`\`${def.name}\` already has a row with that \`${index.name}\``);
    }
    if (def.grid) {
      const { x, y } = sight.locator()(row);
      if (!Number.isFinite(x + y)) throw WAIT;
    }
    if (old && !layout.hasPrimaryKey) record(this.changes, sight, layout.keyOf(old), null);
    record(this.changes, sight, layout.keyOf(row), row);
  }

  private choose(sight: Sight, selection: Selection): Leaves[] {
    if (!sight.isWhole && !(selection.kind === "circle" && sight.coversCircle(selection.circle)))
      throw WAIT;
    const rows = [];
    for (const key of new Set([...sight.table.entries.keys(), ...this.changedKeys(sight)])) {
      const row = this.row(sight, key);
      if (row) rows.push(row);
      if (!sight.layout.hasPrimaryKey && sight.table.entries.get(key)?.mayBeSeveral) throw WAIT;
    }
    switch (selection.kind) {
      case "all":
        return rows;
      case "equal": {
        const wanted = sight.layout.read(new Reader(selection.row));
        return rows.filter((row) => areEqual(row, wanted));
      }
      case "range":
        return inRange(sight, rows, selection);
      case "circle":
        return inCircle(sight, rows, selection);
    }
  }
}

const pick = (row: Leaves, leaves: readonly number[]) => leaves.map((at) => row[at] as Value);

/** Values for the first of these leaves, as many as the bytes hold. */
function readLeaves({ layout }: Sight, leaves: readonly number[], bytes: Uint8Array): Value[] {
  const [reader, values] = [new Reader(bytes), [] as Value[]];
  while (!reader.isEmpty) values.push(layout.leaves[leaves[values.length]!]!.decode(reader));
  return values;
}

function answer({ layout }: Sight, rows: Leaves[], leaves?: number[]): Answer {
  const out = new Writer();
  for (const row of rows) layout.write(out, row, leaves);
  return { count: rows.length, bytes: out.finish() };
}

function inRange(sight: Sight, rows: Leaves[], range: Selection & { kind: "range" }): Leaves[] {
  const leaves = sight.layout.leavesOf(sight.def.indexes![range.index]!.columns);
  const types = sight.layout.typesAt(leaves);
  let keyed = rows.map((row) => ({ row, key: pick(row, leaves) }));
  for (const [bound, side] of [
    [range.lower, 1],
    [range.upper, -1],
  ] as const) {
    if (!bound) continue;
    const edge = readLeaves(sight, leaves, bound.values);
    keyed = keyed.filter(({ key }) => {
      const order = side * compareLists(types, key, edge);
      return order > 0 || (order === 0 && bound.isIncluded);
    });
  }
  keyed.sort((a, b) => compareLists(types, a.key, b.key));
  return (range.isDescending ? keyed.reverse() : keyed).map((it) => it.row);
}

function inCircle(
  sight: Sight,
  rows: Leaves[],
  { circle, isNearestFirst }: Selection & { kind: "circle" },
): Leaves[] {
  if (!(Number.isFinite(circle.x + circle.y) && circle.radius >= 0)) throw WAIT;
  // In single precision, so that a row on the edge falls on the side that it does on the server.
  const square = (length: number) => Math.fround(Math.fround(length) ** 2);
  const [locate, found] = [sight.locator(), [] as { row: Leaves; distance: number }[]];
  for (const row of rows) {
    const { space, x, y } = locate(row);
    const distance = Math.fround(square(x - circle.x) + square(y - circle.y));
    if (space === circle.space && distance <= square(circle.radius)) found.push({ row, distance });
  }
  if (isNearestFirst) found.sort((a, b) => a.distance - b.distance);
  return found.map((it) => it.row);
}
