// A world's tables and reducers, as the server describes them, and their names in SQL.

export type Type =
  | string
  | { option: Type }
  | { vec: Type }
  | { struct: { name: string; fields: Field[] } }
  | { enum: { name: string; variants: { name: string; fields: Field[] }[] } };

export interface Field {
  name: string;
  type: Type;
}

export interface Table {
  name: string;
  kind: "durable" | "transient" | "event";
  public: boolean;
  columns: Field[];
  indexes: { name: string; kind: "primary" | "unique" | "ordered"; columns: number[] }[];
  grid: { x: string; y: string; space: string | null; cell: number } | null;
}

export interface Reducer {
  name: string;
  params: Field[];
  trigger: string | { tick: { period_ms: number } };
  access: "anyone" | "service" | "owner";
}

export interface Schema {
  module: string;
  tables: Table[];
  reducers: Reducer[];
  rows: Record<string, number>;
}

export function typeName(type: Type): string {
  if (typeof type === "string") return type;
  if ("option" in type) return `Option<${typeName(type.option)}>`;
  if ("vec" in type) return `Vec<${typeName(type.vec)}>`;
  return ("struct" in type ? type.struct : type.enum).name;
}

export function primaryKey(table: Table): Field[] {
  const index = table.indexes.find(({ kind }) => kind === "primary");
  return index?.columns.map((at) => table.columns[at]!) ?? [];
}

export function quote(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** The paths to a column's values that are not structs, such as `["at", "x"]`. */
export function leavesOf({ name, type }: Field): string[][] {
  if (typeof type === "string" || !("struct" in type)) return [[name]];
  return type.struct.fields.flatMap(leavesOf).map((path) => [name, ...path]);
}

export function quotePath(path: string[]): string {
  return path.map(quote).join(".");
}
