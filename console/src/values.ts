// The SDK's values in the form that the HTTP routes use, so that a row looks the same from either.

import type { Field, Row, Type, Value } from "worldkeep";
import type { Json } from "./api.js";

type Convert = (value: Value) => Json;

const isTuple = (fields: readonly Field[]) => fields[0]?.name === "0";

function float(value: number): Json {
  if (Number.isFinite(value)) return value;
  return Number.isNaN(value) ? "NaN" : value > 0 ? "inf" : "-inf";
}

/** The shortest decimal that is the same `f32`. */
function shortest(value: number): Json {
  for (let digits = 1; digits < 9; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) return float(rounded);
  }
  return float(Number(value.toPrecision(9)));
}

function scalar(value: Value): Json {
  if (typeof value === "bigint")
    return Number.isSafeInteger(Number(value)) ? Number(value) : `${value}`;
  if (value instanceof Uint8Array) {
    return Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("");
  }
  return typeof value === "number" ? float(value) : (value as Json);
}

/** The routes give fields in the order of their names. */
function record(fields: readonly Field[], isRough: boolean): Convert {
  const parts = fields.map(({ name, type }) => [name, converter(type, isRough)] as const);
  parts.sort(([a], [b]) => (a < b ? -1 : 1));
  const isBare = isTuple(fields) && fields.length === 1;
  return (value) =>
    Object.fromEntries(
      parts.map(([name, convert]) => [name, convert(isBare ? value : (value as Row)[name]!)]),
    );
}

/** Whether `null` is one of its values, so that the SDK gives an option of it as `{ some }`. */
function isNullable(type: Type): boolean {
  if (typeof type === "string") return false;
  if (!("struct" in type)) return "option" in type;
  const { fields } = type.struct;
  return isTuple(fields) && fields.length === 1 && isNullable(fields[0]!.type);
}

export function converter(type: Type, isRough = false): Convert {
  if (typeof type === "string") {
    return type === "f32" && !isRough ? (value) => shortest(value as number) : scalar;
  }
  if ("option" in type) {
    const [inner, isWrapped] = [converter(type.option, isRough), isNullable(type.option)];
    return (value) => (value === null ? null : inner(isWrapped ? (value as Row).some! : value));
  }
  if ("vec" in type) {
    const item = converter(type.vec, isRough);
    return (value) => (value as Value[]).map(item);
  }
  if ("struct" in type) return record(type.struct.fields, isRough);
  const variants = new Map(
    type.enum.variants.map(({ name, fields }) => [name, fields?.length && record(fields, isRough)]),
  );
  return (given) => {
    const { tag, value } = given as { tag: string; value: Value };
    const fields = variants.get(tag);
    return fields ? { [tag]: fields(value) } : tag;
  };
}
