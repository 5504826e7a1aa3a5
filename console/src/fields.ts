// An input for a value of any type. Numbers are read as text, so that no digit is lost.

import type { Json } from "./api.js";
import { button, fill, h, select, toggle } from "./dom.js";
import { dateTime } from "./format.js";
import { type Field, type Type, typeName } from "./schema.js";

export interface Input {
  element: HTMLElement;
  /** Call it only once the form is valid. */
  read(): Json;
}

/** What an input is called, as in `order.items[2]`, and the user's own identity. */
interface Place {
  path: string;
  identity: string;
}

/** A line of text, which holds its form up for as long as `complain` has something to say. */
function line(path: string, value: string, complain: (text: string) => string | false) {
  const input = h("input", { ariaLabel: path, value, spellcheck: false, className: "code" });
  const check = () => input.setCustomValidity(complain(input.value.trim()) || "");
  input.oninput = check;
  check();
  return { element: input, read: () => input.value.trim(), check };
}

function integer(path: string, type: string): Input {
  const [isSigned, bits] = [type[0] === "i", BigInt(type.slice(1))];
  const least = isSigned ? -(1n << (bits - 1n)) : 0n;
  const most = least + (1n << bits) - 1n;
  const fits = (text: string) =>
    /^-?\d+$/.test(text) && least <= BigInt(text) && BigInt(text) <= most;
  return line(path, "0", (text) => !fits(text) && `Give a whole number from ${least} to ${most}.`);
}

function float(path: string): Input {
  const form = /^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan)$/i;
  return line(path, "0", (text) => !form.test(text) && "Give a number, such as -1.5, 2e9 or inf.");
}

function identity({ path, identity }: Place): Input {
  const complaint = "Give 32 hexadecimal digits.";
  const { element, read, check } = line(
    path,
    "",
    (text) => !/^[\da-f]{32}$/i.test(text) && complaint,
  );
  const mine = button("Mine", () => {
    element.value = identity;
    check();
  });
  return { element: h("div", "beside", element, mine), read };
}

function timestamp(path: string): Input {
  const value = dateTime(Date.now() * 1000).slice(0, 19);
  const type = "datetime-local";
  const element = h("input", { type, step: "0.001", ariaLabel: path, required: true, value });
  return { element, read: () => `${BigInt(new Date(element.value).getTime()) * 1000n}` };
}

function duration(path: string): Input {
  const units = Object.entries({ s: 1e6, ms: 1e3, µs: 1, min: 60e6, h: 3600e6 });
  const unit = select(
    `${path} unit`,
    units.map(([name, size]) => [`${size}`, name]),
    () => {},
  );
  const amount = line(path, "0", (text) => !/^-?\d+(\.\d+)?$/.test(text) && "Give a number.");
  const read = () => {
    const [before, after = ""] = amount.read().split(".");
    return `${(BigInt(before + after) * BigInt(unit.value)) / 10n ** BigInt(after.length)}`;
  };
  return { element: h("div", "beside", amount.element, unit), read };
}

function scalar(type: string, place: Place): Input {
  const { path } = place;
  switch (type) {
    case "bool": {
      const element = h("input", { type: "checkbox", ariaLabel: path });
      return { element, read: () => element.checked };
    }
    case "string": {
      const element = h("textarea", { ariaLabel: path, rows: 1 });
      return { element, read: () => element.value };
    }
    case "bytes": {
      const complaint = "Give pairs of hexadecimal digits.";
      return line(path, "", (text) => !/^([\da-f]{2})*$/i.test(text) && complaint);
    }
    case "identity":
      return identity(place);
    case "timestamp":
      return timestamp(path);
    case "duration":
      return duration(path);
    default:
      return type[0] === "f" ? float(path) : integer(path, type);
  }
}

function optional(type: Type, place: Place): Input {
  const holder = h("div");
  let inner: Input | undefined;
  const given = toggle("Given", false, (on) => {
    inner = on ? inputFor(type, place) : undefined;
    fill(holder, inner?.element);
  });
  given.control!.ariaLabel = `give ${place.path}`;
  return { element: h("div", "stack", given, holder), read: () => inner?.read() ?? null };
}

function list(type: Type, place: Place): Input {
  const items = new Set<Input>();
  let made = 0;
  const add = button("Add", () => {
    const path = `${place.path}[${made++}]`;
    const item = inputFor(type, { ...place, path });
    const remove = button("×", () => items.delete(item) && row.remove(), "quiet");
    const row = h("div", "beside", item.element, remove);
    remove.ariaLabel = `remove ${path}`;
    items.add(item);
    add.before(row);
  });
  add.ariaLabel = `add to ${place.path}`;
  return { element: h("div", "stack", add), read: () => [...items].map((item) => item.read()) };
}

function choice(variants: { name: string; fields: Field[] }[], place: Place): Input {
  const holder = h("div");
  let inner: Input;
  const choose = (name: string) => {
    inner = inputsFor(variants.find((variant) => variant.name === name)!.fields, place);
    fill(holder, inner.element);
  };
  const names = select(
    place.path,
    variants.map(({ name }) => [name, name]),
    choose,
  );
  choose(names.value);
  return {
    element: h("div", "stack", names, holder),
    read: () => ({ [names.value]: inner.read() }),
  };
}

function inputFor(type: Type, place: Place): Input {
  if (typeof type === "string") return scalar(type, place);
  if ("option" in type) return optional(type.option, place);
  if ("vec" in type) return list(type.vec, place);
  return "struct" in type
    ? inputsFor(type.struct.fields, place)
    : choice(type.enum.variants, place);
}

/** Reads as an array, in the fields' order. */
export function inputsFor(fields: Field[], place: Place): Input {
  const inputs = fields.map(({ name, type }) =>
    inputFor(type, { ...place, path: place.path ? `${place.path}.${name}` : name }),
  );
  const cells = fields.flatMap(({ name, type }, at) => [
    h("div", "name", name, h("small", "", typeName(type))),
    inputs[at]!.element,
  ]);
  return { element: h("div", "fields", ...cells), read: () => inputs.map((input) => input.read()) };
}
