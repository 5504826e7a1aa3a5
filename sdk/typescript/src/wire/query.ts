// A query's bytes. One that the server would close the connection over is refused here.

import type { AreaQuery, Parameter, Query } from "../api.js";
import { AREA_TABLES_MAX, QUERY_BYTES_MAX, QUERY_PARAMETERS_MAX } from "../limits.js";
import { type TableDef, primaryKeyOf, typesOf } from "../schema.js";
import { Writer, hex } from "./bytes.js";
import { write } from "./values.js";

type ShapeOf = (table: string) => TableDef | undefined;

export function encodeQuery(query: Query, shapeOf: ShapeOf): Uint8Array {
  const out = new Writer();
  if ("table" in query) {
    out.byte(1).text(query.table);
  } else if ("area" in query) {
    writeArea(out.byte(2), query, shapeOf);
  } else if ("sql" in query) {
    const { sql, params = [] } = query;
    if (params.length > QUERY_PARAMETERS_MAX)
      throw new Error(`the query has more than ${QUERY_PARAMETERS_MAX} parameters`);
    out.byte(3).text(sql).number(params.length);
    for (const param of params) out.text(parameterText(param));
  } else {
    throw new Error("a query needs one of `table`, `area` and `sql`");
  }
  if (out.length > QUERY_BYTES_MAX)
    throw new Error(`the query is longer than ${QUERY_BYTES_MAX >> 10} KiB`);
  return out.finish();
}

function parameterText(param: Parameter): string {
  if (param instanceof Uint8Array) return hex(param);
  if (typeof param !== "object" && param !== undefined) return String(param);
  throw new Error("a parameter must be text, a number, a boolean or bytes");
}

function writeArea(out: Writer, query: AreaQuery, shapeOf: ShapeOf): void {
  const { area, components = [], focus, radius, leaveRadius = radius * 1.25 } = query;
  if (components.length >= AREA_TABLES_MAX)
    throw new Error(`the area has more than ${AREA_TABLES_MAX} tables`);
  out.text(area).number(components.length);
  for (const name of components) out.text(name);
  write(out, "f32", radius, "radius");
  write(out, "f32", leaveRadius, "leaveRadius");
  if ("sender" in focus) {
    out.byte(3).text(focus.sender.table).text(focus.sender.column);
  } else if ("x" in focus) {
    write(out.byte(1), "u64", focus.space ?? 0, "space");
    write(out, "f32", focus.x, "x");
    write(out, "f32", focus.y, "y");
  } else {
    out.byte(2).bytes("key" in focus ? focus.key : encodeKey(area, shapeOf(area), focus.entity));
  }
}

export function encodeKey(name: string, table: TableDef | undefined, key: unknown): Uint8Array {
  const primary = table && primaryKeyOf(table);
  if (!primary)
    throw new Error(`no primary key of \`${name}\` is known; give the focus as an encoded \`key\``);
  const [types, out] = [typesOf(table, primary), new Writer()];
  types.forEach((type, at) =>
    write(out, type, types.length > 1 ? (key as unknown[])[at] : key, "entity"),
  );
  return out.finish();
}
