// Descriptions of tables and reducers, as in a schema's JSON, and the values that they describe.

/** Who a caller is: 32 lowercase hexadecimal digits. Compare with `===`, and use it as a key. */
export type Identity = string;
/** Microseconds since the Unix epoch. */
export type Timestamp = bigint;
/** Microseconds. */
export type Duration = bigint;

/** A value of any type of the schema. */
export type Value = null | boolean | number | bigint | string | Uint8Array | readonly Value[] | Row;
/** A row or a struct that has no generated type. */
export type Row = { readonly [column: string]: Value };

export type Scalar =
  | `${"u" | "i"}${8 | 16 | 32 | 64 | 128}`
  | "f32"
  | "f64"
  | "bool"
  | "string"
  | "bytes"
  | "identity"
  | "timestamp"
  | "duration";

export type Type =
  | Scalar
  | { readonly option: Type }
  | { readonly vec: Type }
  | { readonly struct: { readonly name: string; readonly fields: readonly Field[] } }
  | { readonly enum: { readonly name: string; readonly variants: readonly Variant[] } };

export interface Named {
  /** The name on the server. */
  readonly name: string;
  /** The name in generated code, where that differs. */
  readonly as?: string;
}

export interface Field extends Named {
  readonly type: Type;
}

export interface Variant {
  readonly name: string;
  readonly fields?: readonly Field[];
}

export interface ColumnDef extends Field {
  readonly latest?: { readonly quantum?: number | null } | null;
  readonly auto_increment?: boolean;
  readonly renamed_from?: string;
}

export interface IndexDef extends Named {
  readonly kind: "primary" | "unique" | "ordered";
  readonly columns: readonly number[];
}

export interface GridDef {
  readonly x: string;
  readonly y: string;
  readonly space?: string | null;
  readonly cell: number;
}

export interface TableDef extends Named {
  readonly kind?: "durable" | "transient" | "event";
  readonly public?: boolean;
  readonly columns: readonly ColumnDef[];
  readonly indexes?: readonly IndexDef[];
  readonly grid?: GridDef | null;
  readonly renamed_from?: string;
  readonly row_rules?: readonly string[];
}

export interface ReducerDef extends Named {
  readonly params?: readonly Field[];
  readonly predictable?: boolean;
}

export interface Schema {
  readonly tables: readonly TableDef[];
  readonly reducers: readonly ReducerDef[];
}

export const propertyOf = (named: Named): string => named.as ?? named.name;

export const isTuple = (fields: readonly Field[]): boolean => fields[0]?.name === "0";

export function fieldsOf(type: Type): readonly Field[] | undefined {
  return typeof type === "object" && "struct" in type ? type.struct.fields : undefined;
}

/** Whether `null` is one of its values. An option of such a type wraps it as `{ some }`. */
export function isNullable(type: Type): boolean {
  const fields = fieldsOf(type);
  if (fields) return fields.length === 1 && isTuple(fields) && isNullable(fields[0]!.type);
  return typeof type === "object" && "option" in type;
}

export function primaryKeyOf(table: TableDef): IndexDef | undefined {
  return table.indexes?.find((index) => index.kind === "primary");
}

export function typesOf(table: TableDef, index: IndexDef): Type[] {
  return index.columns.map((at) => table.columns[at]!.type);
}

/** A type as the server writes it, without the names of generated code. */
export function plainType(type: Type): Type {
  if (typeof type === "string") return type;
  if ("option" in type) return { option: plainType(type.option) };
  if ("vec" in type) return { vec: plainType(type.vec) };
  if ("struct" in type) {
    return { struct: { name: type.struct.name, fields: plainFields(type.struct.fields) } };
  }
  const variants = type.enum.variants.map((it) => ({
    name: it.name,
    fields: plainFields(it.fields),
  }));
  return { enum: { name: type.enum.name, variants } };
}

export function plainFields(fields: readonly Field[] = []): Field[] {
  return fields.map(({ name, type }) => ({ name, type: plainType(type) }));
}

export function nameOf(type: Type): string {
  if (typeof type === "string") return type;
  if ("option" in type) return `Option<${nameOf(type.option)}>`;
  if ("vec" in type) return `Vec<${nameOf(type.vec)}>`;
  return ("struct" in type ? type.struct : type.enum).name;
}
