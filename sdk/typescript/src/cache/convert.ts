// Reading the server's values as types that may have been generated for another schema.
//
// Fields and variants are matched by name, or by position where one side is a tuple. Planning
// throws if no value could fit, and converting throws for a value that does not.

import { type Field, type Row, type Type, type Value, isTuple, nameOf } from "../schema.js";
import {
  type Getter,
  fieldOf,
  fitsInteger,
  integerForm,
  structMaker,
  unwrapSome,
  wrapSome,
} from "../wire/values.js";

type Convert = Getter<Value>;

const same: Convert = (value) => value;
const optionOf = (type: Type) =>
  typeof type === "object" && "option" in type ? type.option : undefined;
const isFloat = (type: Type) => type === "f32" || type === "f64";

function fail(path: string, why: string): never {
  throw new Error(`\`${path}\` ${why}; generate the client's code again`);
}

export function converter(from: Type, to: Type, path: string): Convert {
  if (JSON.stringify(from) === JSON.stringify(to)) return same;
  const [fromInner, toInner] = [optionOf(from), optionOf(to)];
  if (fromInner || toInner) {
    const inner = converter(fromInner ?? from, toInner ?? to, path);
    return (value) => {
      if (fromInner && value === null) return toInner ? null : fail(path, "has no value");
      const converted = inner(fromInner ? unwrapSome(fromInner, value) : value);
      return toInner ? wrapSome(toInner, converted) : converted;
    };
  }
  const misfit = (value: Value) =>
    fail(path, `is ${String(value)}, which does not fit ${nameOf(to)}`);
  if (integerForm(from) && integerForm(to)) {
    const isWide = integerForm(to)!.bits > 32;
    return (value) => {
      const wide = BigInt(value as number | bigint);
      return !fitsInteger(to, wide) ? misfit(value) : isWide ? wide : Number(wide);
    };
  }
  if (isFloat(from) && isFloat(to)) {
    if (to === "f64") return same;
    return (value) => (Object.is(Math.fround(value as number), value) ? value : misfit(value));
  }
  if (typeof from === "object" && typeof to === "object") {
    if ("vec" in from && "vec" in to) {
      const item = converter(from.vec, to.vec, path);
      return (value) => (value as Value[]).map(item);
    }
    if ("struct" in from && "struct" in to)
      return fieldsConverter(from.struct.fields, to.struct.fields, path);
    if ("enum" in from && "enum" in to) {
      const variants = new Map<Value | undefined, Convert>();
      const olds = new Map(
        from.enum.variants.map((variant) => [variant.name, variant.fields ?? []]),
      );
      for (const { name: tag, fields = [] } of to.enum.variants) {
        const old = olds.get(tag);
        if (!old) continue;
        const inner = fieldsConverter(old, fields, `${path}.${tag}`);
        variants.set(
          tag,
          fields.length ? (value) => ({ tag, value: inner(value) }) : () => ({ tag }),
        );
      }
      return (value) => {
        const { tag, value: inner } = value as Row;
        return (variants.get(tag) ?? misfit(tag!))(inner!);
      };
    }
  }
  return fail(path, `is ${nameOf(from)} on the server, which cannot become ${nameOf(to)}`);
}

function fieldsConverter(from: readonly Field[], to: readonly Field[], path: string): Convert {
  const getters = matchFields<Value>(from, to, path, (at, field, inside) => {
    const convert = converter(from[at]!.type, field.type, inside);
    return (struct) => convert(fieldOf(from, at, struct));
  });
  return structMaker(to, getters);
}

/** A getter for each field of `to`, planned from the position of its source among `from`. */
export function matchFields<S>(
  from: readonly (Field & { renamed_from?: string })[],
  to: readonly Field[],
  path: string,
  plan: (at: number, field: Field, path: string) => Getter<S>,
): Getter<S>[] {
  const isByPosition = isTuple(from) || isTuple(to);
  return to.map((field, position) => {
    let at = isByPosition ? position : from.findIndex((old) => old.name === field.name);
    if (at < 0) at = from.findIndex((old) => old.renamed_from === field.name);
    if (from[at]) return plan(at, field, `${path}.${field.name}`);
    return optionOf(field.type)
      ? () => null
      : fail(`${path}.${field.name}`, "is not on the server");
  });
}
