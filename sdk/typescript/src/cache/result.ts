// A view as the result of a query: flat rows, in order.

import { type Field, type Row, type Value, isNullable } from "../schema.js";
import { objectMaker } from "../wire/values.js";
import { compare } from "./keys.js";
import type { Layout, Leaves } from "./layout.js";

/** The JSON of a `columns` notice. */
export interface Columns {
  names: string[];
  parts: [table: number, isOptional: boolean][];
  order: number | null;
}

/** An entity's row in each table. */
type Rows = readonly ({ readonly leaves: Leaves } | undefined)[];

export class Result {
  readonly columns: Field[];
  readonly named: (values: readonly Value[]) => Row;
  private readonly parts: Columns["parts"];
  private readonly order: number | null;

  constructor(
    private readonly layouts: readonly Layout[],
    given?: Columns,
  ) {
    this.parts = given?.parts ?? layouts.map((_, at) => [at, at > 0]);
    this.order = given?.order ?? null;
    const positions = [...this.parts.map(([at]) => at), this.order ?? 0];
    if (!positions.every((at) => layouts[at]))
      throw new Error("a result names a table that is not there");
    const columns = this.parts.flatMap(([at, isOptional]) =>
      layouts[at]!.def.columns.map(({ name, type }) => ({
        name,
        type: isOptional && !isNullable(type) ? { option: type } : type,
      })),
    );
    if (given && given.names.length !== columns.length)
      throw new Error("a result's names do not fit its columns");
    this.columns = columns.map(({ name, type }, at) => ({ name: given?.names[at] ?? name, type }));
    const names = new Set<string>();
    for (const { name } of this.columns) {
      let unused = name;
      for (let count = 2; names.has(unused); count++) unused = `${name}_${count}`;
      names.add(unused);
    }
    this.named = objectMaker(
      [...names],
      columns.map((_, at) => (values) => values[at] as Value),
    );
  }

  /** Whether the table at a position is one of the world's, and not one made for this result. */
  isOfWorld(at: number): boolean {
    const { name, columns, indexes } = this.layouts[at]!.def;
    const isMade =
      name === "result" && !indexes?.length && columns.every((it, n) => it.name === `c${n}`);
    return at !== this.order && !isMade;
  }

  /** Nothing for an entity that lacks a table which the query joins. */
  valuesOf(rows: Rows): Value[] | undefined {
    const values = [];
    for (const [at, isOptional] of this.parts) {
      const leaves = rows[at]?.leaves;
      if (!leaves && !isOptional) return undefined;
      for (const column of this.layouts[at]!.columns) values.push(leaves ? column(leaves) : null);
    }
    return values;
  }

  values(entities: Iterable<{ readonly parts: Rows }>): Value[][] {
    const { order } = this;
    const all = Array.from(entities, (entity) => entity.parts);
    const rank = (rows: Rows) => rows[order!]?.leaves[0] ?? [];
    if (order !== null) all.sort((a, b) => compare("bytes", rank(a), rank(b)));
    return all.map((rows) => this.valuesOf(rows)).filter((values) => values !== undefined);
  }
}
