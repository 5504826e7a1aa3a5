// A table's rows as the server has them: a flat list of leaves, which patches and lanes number.

import {
  type ColumnDef,
  type Field,
  type Row,
  type TableDef,
  type Type,
  type Value,
  fieldsOf,
  plainFields,
  primaryKeyOf,
  propertyOf,
} from "../schema.js";
import type { Reader, Writer } from "../wire/bytes.js";
import {
  type Decode,
  type Getter,
  decoder,
  objectMaker,
  structMaker,
  write,
} from "../wire/values.js";
import { converter, matchFields } from "./convert.js";
import { type Key, keyOf } from "./keys.js";

export type Leaves = readonly Value[];
export type MakeRow = (leaves: Leaves) => Row;

export interface Leaf {
  readonly path: string;
  readonly type: Type;
  readonly latest: ColumnDef["latest"];
  readonly decode: Decode;
}

export class Layout {
  readonly leaves: Leaf[] = [];
  /** The positions of each column's leaves. */
  readonly columnLeaves: number[][];
  /** Equal for two tables whose rows have the same columns and key. */
  readonly signature: string;
  /** The leaves that tell rows apart. */
  readonly keyLeaves: number[];
  readonly hasPrimaryKey: boolean;
  /** Gets each column, with the server's names. */
  readonly columns: Getter<Leaves>[];
  private readonly keyTypes: Type[];

  constructor(readonly def: TableDef) {
    this.columnLeaves = def.columns.map((it) => this.flatten(it.name, it.type, it.latest));
    const primary = primaryKeyOf(def);
    this.hasPrimaryKey = primary !== undefined;
    this.keyLeaves = primary ? this.leavesOf(primary.columns) : this.columnLeaves.flat();
    this.keyTypes = this.typesAt(this.keyLeaves);
    this.signature = JSON.stringify([plainFields(def.columns), this.keyLeaves]);
    this.columns = def.columns.map(({ type }, at) =>
      assembler(type, type, this.columnLeaves[at]![0]!, ""),
    );
  }

  private flatten(path: string, type: Type, latest: ColumnDef["latest"]): number[] {
    const fields = fieldsOf(type);
    if (fields) return fields.flatMap((it) => this.flatten(`${path}.${it.name}`, it.type, latest));
    return [this.leaves.push({ path, type, latest, decode: decoder(type) }) - 1];
  }

  leavesOf(columns: readonly number[]): number[] {
    return columns.flatMap((column) => this.columnLeaves[column]!);
  }

  typesAt(leaves: readonly number[]): Type[] {
    return leaves.map((at) => this.leaves[at]!.type);
  }

  /** The position of the leaf at a path, or -1. */
  find(path: string | null | undefined): number {
    return this.leaves.findIndex((leaf) => leaf.path === path);
  }

  read(reader: Reader): Value[] {
    const leaves = this.leaves.map((leaf) => leaf.decode(reader));
    reader.finish();
    return leaves;
  }

  write(out: Writer, leaves: Leaves, which: Iterable<number> = this.leaves.keys()): void {
    for (const at of which) write(out, this.leaves[at]!.type, leaves[at], this.leaves[at]!.path);
  }

  keyOf(leaves: Leaves): Key {
    return keyOf(
      this.keyTypes,
      this.keyLeaves.map((at) => leaves[at]),
    );
  }

  /** Makes rows with the wanted columns. It throws if this table cannot supply them. */
  rowMaker(wanted: readonly ColumnDef[]): MakeRow {
    return objectMaker(
      wanted.map(propertyOf),
      fieldAssemblers(this.def.columns, wanted, 0, this.def.name),
    );
  }
}

function countLeaves(type: Type): number {
  return fieldsOf(type)?.reduce((sum, field) => sum + countLeaves(field.type), 0) ?? 1;
}

function fieldAssemblers(
  from: readonly Field[],
  to: readonly Field[],
  first: number,
  path: string,
) {
  const starts = from.map((field) => (first += countLeaves(field.type)) - countLeaves(field.type));
  return matchFields(from, to, path, (at, field, inside) =>
    assembler(from[at]!.type, field.type, starts[at]!, inside),
  );
}

/** Gets a value of type `to` from the leaves, starting at `first`, of one of type `from`. */
function assembler(from: Type, to: Type, first: number, path: string): Getter<Leaves> {
  const [fromFields, toFields] = [fieldsOf(from), fieldsOf(to)];
  if (fromFields && toFields)
    return structMaker(toFields, fieldAssemblers(fromFields, toFields, first, path));
  if (from === to) return (leaves) => leaves[first] as Value;
  const [whole, convert] = [assembler(from, from, first, path), converter(from, to, path)];
  return (leaves) => convert(whole(leaves));
}
