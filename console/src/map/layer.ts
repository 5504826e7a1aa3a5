// A grid table as the map needs it: the SQL that reads it, and where a row is.

import type { Json } from "../api.js";
import { type Field, type Table, leavesOf, primaryKey, quote, quotePath } from "../schema.js";
import type { Box } from "./camera.js";

/** A row on the map. */
export interface Placed {
  id: string;
  /** The values of its primary key. */
  key: Json[];
  x: number;
  y: number;
  radius: number;
}

function reader(columns: string[], path: string[]): (row: Json[]) => Json {
  const [at, inner] = [columns.indexOf(path[0]!), path.slice(1)];
  const descend = (value: Json, name: string) => (value as Record<string, Json>)[name]!;
  return (row) => inner.reduce(descend, row[at] ?? null);
}

export class Layer {
  readonly name: string;
  readonly cell: number;
  readonly x: string;
  readonly y: string;
  readonly space?: string;
  readonly key: string[][];
  /** The tables whose rows share this one's key, and so describe the same entities. */
  readonly companions: Table[];
  private readonly paths: { x: string[]; y: string[]; radius?: string[] };

  constructor(
    readonly table: Table,
    all: Table[],
  ) {
    const grid = table.grid!;
    const [x, y] = [grid.x.split("."), grid.y.split(".")];
    const isSize = ({ name, type }: Field) => name === "radius" && /^[fiu]\d/.test(`${type}`);
    this.paths = { x, y, radius: table.columns.some(isSize) ? ["radius"] : undefined };
    [this.name, this.cell] = [quote(table.name), grid.cell];
    [this.x, this.y] = [this.column(x), this.column(y)];
    this.space = grid.space ? this.column(grid.space.split(".")) : undefined;
    this.key = primaryKey(table).flatMap(leavesOf);
    const keyOf = (it: Table) => JSON.stringify(primaryKey(it).map((c) => [c.name, c.type]));
    // Unrelated tables often have a key that is called `id`.
    const isTelling = this.key.some(([name]) => name !== "id");
    this.companions = all.filter((it) => isTelling && it !== table && keyOf(it) === keyOf(table));
  }

  private column(path: string[]): string {
    return `${this.name}.${quotePath(path)}`;
  }

  private region(name: string, numbers: number[], space: string): string {
    return `${name}(${[this.name, ...numbers, ...(this.space ? [space] : [])].join(", ")})`;
  }

  inBox({ x0, y0, x1, y1 }: Box, space: string): string {
    return this.region("in_box", [x0, y0, x1, y1], space);
  }

  /** The condition for a row of a table that has no key. */
  standingAt({ x, y }: { x: number; y: number }, space: string): string {
    return this.region("within", [this.cell / 1000, x, y], space);
  }

  /** The condition on this table or a companion, with the key's values as parameters. */
  hasKey(): string {
    return this.key.map((path, at) => `${quotePath(path)} = $${at + 1}`).join(" AND ");
  }

  /** The columns that `place` reads. */
  needed(): string {
    const { x, y, radius } = this.paths;
    const roots = new Set([...this.key, x, y, ...(radius ? [radius] : [])].map(([root]) => root!));
    return [...roots].map(quote).join(", ");
  }

  /** A query for keys and names, if this table or a companion has a `name` that is text. */
  names(): string | undefined {
    const isName = ({ name, type }: Field) => name === "name" && type === "string";
    const holder = [this.table, ...this.companions].find(({ columns }) => columns.some(isName));
    if (!holder || !this.key.length) return undefined;
    const [other, key] = [quote(holder.name), this.key.map((path) => this.column(path))];
    const same = this.key.map((path, at) => `${other}.${quotePath(path)} = ${key[at]}`);
    const join = holder === this.table ? "" : ` JOIN ${other} ON ${same.join(" AND ")}`;
    return `SELECT ${other}."name", ${key.join(", ")} FROM ${this.name}${join}`;
  }

  place(columns: string[], rows: Json[][]): Placed[] {
    const [x, y] = [reader(columns, this.paths.x), reader(columns, this.paths.y)];
    const radius = this.paths.radius && reader(columns, this.paths.radius);
    const parts = this.key.map((path) => reader(columns, path));
    return rows.map((row) => {
      const key = parts.map((part) => part(row));
      const id = idOf(key.length ? key : [x(row), y(row)]);
      return { id, key, x: Number(x(row)), y: Number(y(row)), radius: Number(radius?.(row) ?? 0) };
    });
  }
}

export function idOf(key: Json[]): string {
  return key.length === 1 && typeof key[0] !== "object" ? `${key[0]}` : JSON.stringify(key);
}
