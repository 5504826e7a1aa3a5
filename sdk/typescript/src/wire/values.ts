// Values to and from bytes, and the JavaScript form of each type.
//
// Named fields are an object, a tuple is an array, and a tuple of one is its only value. Nothing
// here assigns to a property that an object does not own, so `__proto__` is a name like any other.

import {
  type Field,
  type Row,
  type Scalar,
  type Type,
  type Value,
  isNullable,
  isTuple,
  nameOf,
  propertyOf,
} from "../schema.js";
import { Reader, Writer, hex } from "./bytes.js";

export type Decode = (reader: Reader) => Value;
/** Gets a value out of some source. */
export type Getter<S> = (source: S) => Value;

/** Makes objects with these properties, calling the getters in order. */
export function objectMaker<S>(names: readonly string[], getters: readonly Getter<S>[]) {
  const blank: Row = Object.fromEntries(names.map((name) => [name, null]));
  return (source: S): Row => {
    const object: Record<string, Value> = { ...blank };
    for (let at = 0; at < names.length; at++) object[names[at]!] = getters[at]!(source);
    return object;
  };
}

export function structMaker<S>(fields: readonly Field[], getters: readonly Getter<S>[]): Getter<S> {
  if (!isTuple(fields)) return objectMaker(fields.map(propertyOf), getters);
  return fields.length === 1 ? getters[0]! : (source) => getters.map((get) => get(source));
}

export function fieldOf(fields: readonly Field[], at: number, struct: Value): Value {
  if (!isTuple(fields)) return (struct as Row)[propertyOf(fields[at]!)] as Value;
  return fields.length === 1 ? struct : ((struct as Value[])[at] as Value);
}

export const wrapSome = (inner: Type, value: Value): Value =>
  isNullable(inner) ? { some: value } : value;
export const unwrapSome = (inner: Type, value: Value): Value =>
  isNullable(inner) ? ((value as Row).some as Value) : value;

const u64: (reader: Reader) => bigint = (r) => r.view.getBigUint64(r.skip(8), true);

const SCALARS: Record<Scalar, Decode> = {
  bool: (r) => r.flag(),
  u8: (r) => r.byte(),
  i8: (r) => r.view.getInt8(r.skip(1)),
  u16: (r) => r.view.getUint16(r.skip(2), true),
  i16: (r) => r.view.getInt16(r.skip(2), true),
  u32: (r) => r.view.getUint32(r.skip(4), true),
  i32: (r) => r.view.getInt32(r.skip(4), true),
  u64,
  i64: (r) => r.time(),
  u128: (r) => u64(r) | (u64(r) << 64n),
  i128: (r) => u64(r) | (r.time() << 64n),
  f32: (r) => r.view.getFloat32(r.skip(4), true),
  f64: (r) => r.view.getFloat64(r.skip(8), true),
  string: (r) => r.text(),
  bytes: (r) => new Uint8Array(r.bytes()),
  identity: (r) => hex(r.take(16)),
  timestamp: (r) => r.time(),
  duration: (r) => r.time(),
};

export function decoder(type: Type): Decode {
  if (typeof type === "string") {
    if (!Object.hasOwn(SCALARS, type)) throw new Error(`there is no type \`${type}\``);
    return SCALARS[type];
  }
  if ("option" in type) {
    const inner = decoder(type.option);
    return (reader) => (reader.flag() ? wrapSome(type.option, inner(reader)) : null);
  }
  if ("vec" in type) {
    const item = decoder(type.vec);
    return (reader) => {
      const items = [];
      // Every value takes a byte, so the input bounds this.
      for (let count = reader.number(); count > 0; count--) items.push(item(reader));
      return items;
    };
  }
  if ("struct" in type) return fieldsDecoder(type.struct.fields);
  const variants = type.enum.variants.map(({ name: tag, fields }): Decode => {
    if (!fields?.length) return () => ({ tag });
    const value = fieldsDecoder(fields);
    return (reader) => ({ tag, value: value(reader) });
  });
  return (reader) => {
    const tag = SCALARS.u16(reader) as number;
    if (tag >= variants.length) throw new Error(`${type.enum.name} has no variant ${tag}`);
    return variants[tag]!(reader);
  };
}

function fieldsDecoder(fields: readonly Field[]): Decode {
  if (fields.length === 0) throw new Error("a struct has no fields");
  return structMaker(
    fields,
    fields.map((field) => decoder(field.type)),
  );
}

/** The width of an integer type, and whether it has a sign. */
export function integerForm(type: Type): { bits: number; isSigned: boolean } | undefined {
  if (type === "timestamp" || type === "duration") return { bits: 64, isSigned: true };
  const bits = typeof type === "string" ? Number(type.slice(1)) : NaN;
  const letter = typeof type === "string" && type[0];
  return bits && letter !== "f" ? { bits, isSigned: letter === "i" } : undefined;
}

export function fitsInteger(type: Type, value: bigint): boolean {
  const { bits, isSigned } = integerForm(type)!;
  return value === (isSigned ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value));
}

function misfit(type: Type, value: unknown, path: string): never {
  const isObject = typeof value === "object" && value !== null;
  const shown = isObject
    ? "an object"
    : typeof value === "string"
      ? JSON.stringify(value)
      : String(value);
  throw new TypeError(`\`${path}\` must be ${nameOf(type)}, not ${shown.slice(0, 60)}`);
}

/** Appends a value, which may be anything that a program has passed. `path` names it in errors. */
export function write(out: Writer, type: Type, value: unknown, path: string): void {
  if (typeof type === "string") {
    if (!writeScalar(out, type, value)) misfit(type, value, path);
  } else if ("option" in type) {
    if (value === null || value === undefined) return void out.byte(0);
    if (isNullable(type.option) && !Object.hasOwn(value, "some")) misfit(type, value, path);
    write(out.byte(1), type.option, unwrapSome(type.option, value as Value), path);
  } else if ("vec" in type) {
    if (!Array.isArray(value)) misfit(type, value, path);
    out.number(value.length);
    for (let at = 0; at < value.length; at++) write(out, type.vec, value[at], `${path}[${at}]`);
  } else if ("struct" in type) {
    writeFields(out, type, type.struct.fields, value, path);
  } else {
    const given = (value ?? {}) as Row;
    const tag = type.enum.variants.findIndex((variant) => variant.name === given.tag);
    if (tag < 0) misfit(type, given.tag ?? value, path);
    out.byte(tag & 255).byte(tag >> 8);
    const { fields } = type.enum.variants[tag]!;
    if (fields?.length) writeFields(out, type, fields, given.value, `${path}.value`);
  }
}

function writeFields(
  out: Writer,
  type: Type,
  fields: readonly Field[],
  value: unknown,
  path: string,
) {
  if (fields.length === 1 && isTuple(fields)) return write(out, fields[0]!.type, value, path);
  if (typeof value !== "object" || value === null) misfit(type, value, path);
  fields.forEach((field, at) => {
    write(out, field.type, fieldOf(fields, at, value as Value), `${path}.${propertyOf(field)}`);
  });
}

function writeScalar(out: Writer, type: Scalar, value: unknown): unknown {
  switch (type) {
    case "bool":
      return typeof value === "boolean" && out.byte(Number(value));
    case "string":
      return typeof value === "string" && out.text(value);
    case "bytes":
      return value instanceof Uint8Array && out.bytes(value);
    case "f32":
      return typeof value === "number" && out.f32(value);
    case "f64": {
      if (typeof value !== "number") return false;
      const at = out.grow(8);
      out.view.setFloat64(at, value, true);
      return true;
    }
    case "identity":
      if (typeof value !== "string" || !/^[0-9a-f]{32}$/i.test(value)) return false;
      for (let at = 0; at < 32; at += 2) out.byte(parseInt(value.slice(at, at + 2), 16));
      return true;
  }
  if (typeof value !== "bigint" && !Number.isSafeInteger(value)) return false;
  let rest = BigInt(value as number | bigint);
  if (!fitsInteger(type, rest)) return false;
  for (let bits = integerForm(type)!.bits; bits > 0; bits -= 8, rest >>= 8n)
    out.byte(Number(rest & 255n));
  return true;
}

/** A value's bytes. It throws a `TypeError` if the value is not of the type. */
export function encode(type: Type, value: unknown): Uint8Array {
  const out = new Writer();
  write(out, type, value, "value");
  return out.finish();
}

/** The value that some bytes hold. It throws if they are not exactly one value of the type. */
export function decode(type: Type, bytes: Uint8Array): Value {
  const reader = new Reader(bytes);
  const value = decoder(type)(reader);
  reader.finish();
  return value;
}
