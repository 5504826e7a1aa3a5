// Telling values apart and putting them in order, as the server's indexes do.

import type { Field, Row, Type, Value } from "../schema.js";
import { Writer, hex } from "../wire/bytes.js";
import { fieldOf, unwrapSome, write } from "../wire/values.js";

/** Equal exactly when the values are, so it can be the key of a `Map`. */
export type Key = string | number | bigint | boolean;

const SCRATCH = new Writer();

export function keyOf(types: readonly Type[], values: readonly unknown[]): Key {
  const type = types[0];
  if (types.length === 1 && typeof type === "string" && type !== "bytes") {
    const value = values[0] as Key;
    // So a key that a publish widens stays the same key.
    if (typeof value === "bigint")
      return Number.isSafeInteger(Number(value)) ? Number(value) : value;
    return type === "f32" ? Math.fround(value as number) : value;
  }
  SCRATCH.length = 0;
  types.forEach((each, at) => write(SCRATCH, each, values[at], "key"));
  return hex(SCRATCH.finish());
}

export function areEqual(a: Value | undefined, b: Value | undefined): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  if (Array.isArray(a) || a instanceof Uint8Array) {
    const [left, right] = [a as Value[], b as Value[]];
    return left.length === right.length && left.every((item, at) => areEqual(item, right[at]));
  }
  let count = 0;
  for (const name in a) {
    if (!areEqual((a as Row)[name], (b as Row)[name])) return false;
    count++;
  }
  return count === Object.keys(b).length;
}

export function compareLists(
  types: readonly Type[],
  a: readonly Value[],
  b: readonly Value[],
): number {
  for (let at = 0; at < a.length && at < b.length; at++) {
    const order = compare(types[at]!, a[at]!, b[at]!);
    if (order) return order;
  }
  return 0;
}

export function compare(type: Type, a: Value, b: Value): number {
  if (type === "string") return compareText(a as string, b as string);
  if (type === "bytes") return compare({ vec: "u8" }, a, b);
  if (type === "f32") return compare("f64", Math.fround(a as number), Math.fround(b as number));
  if (typeof type === "string")
    return a! < b! ? -1 : a! > b! ? 1 : Number(a !== a) - Number(b !== b);
  if ("option" in type) {
    if (a === null || b === null) return Number(a !== null) - Number(b !== null);
    return compare(type.option, unwrapSome(type.option, a), unwrapSome(type.option, b));
  }
  if ("vec" in type) {
    const [left, right] = [a as Value[], b as Value[]];
    for (let at = 0; at < left.length && at < right.length; at++) {
      const order = compare(type.vec, left[at]!, right[at]!);
      if (order) return order;
    }
    return left.length - right.length;
  }
  if ("struct" in type) return compareFields(type.struct.fields, a, b);
  const { variants } = type.enum;
  const tagOf = (value: Value) => variants.findIndex((it) => it.name === (value as Row).tag);
  const tag = tagOf(a);
  return (
    tag - tagOf(b) ||
    compareFields(variants[tag]!.fields ?? [], (a as Row).value!, (b as Row).value!)
  );
}

function compareFields(fields: readonly Field[], a: Value, b: Value): number {
  const spread = (value: Value) => fields.map((_, at) => fieldOf(fields, at, value));
  return compareLists(
    fields.map((field) => field.type),
    spread(a),
    spread(b),
  );
}

/** By code point, which is the order of UTF-8 and not that of `<`. */
function compareText(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}
