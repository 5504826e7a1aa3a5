// Numbers, times and values, written for people.

import type { Json } from "./api.js";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const BRIEF = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });

export const whole = (value: number): string => WHOLE.format(value);
export const brief = (value: number): string => BRIEF.format(value);

export function count(value: number, noun: string): string {
  return `${whole(value)} ${noun}${value === 1 ? "" : "s"}`;
}

function scaled(value: number, units: [size: number, name: string][]): string {
  const [size, name] = units.findLast(([size]) => Math.abs(value) >= size) ?? units[0]!;
  return `${Number((value / size).toPrecision(3))} ${name}`;
}

export function bytes(value: number): string {
  return scaled(
    value,
    ["B", "kB", "MB", "GB", "TB"].map((name, at) => [1000 ** at, name]),
  );
}

export function duration(microseconds: number): string {
  return scaled(microseconds, [
    [1, "µs"],
    [1e3, "ms"],
    [1e6, "s"],
    [60e6, "min"],
    [3600e6, "h"],
    [86400e6, "d"],
  ]);
}

/** `2026-03-01 18:30:00.250`, in the browser's zone. */
export function dateTime(microseconds: number): string {
  const date = new Date(Math.floor(microseconds / 1000));
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  if (Number.isNaN(local.getTime())) return `${microseconds} µs`;
  return local.toISOString().slice(0, -1).replace("T", " ");
}

export const clock = (microseconds: number): string => dateTime(microseconds).slice(11, 19);

/** Shows the characters that would hide, or reorder the text around them, by their numbers. */
export function visible(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (found) =>
    found === "\n" ? "\\n" : `\\u{${found.codePointAt(0)!.toString(16)}}`,
  );
}

export function isNumeric(type: string): boolean {
  return /^([iuf]\d+|integer|float)$/.test(type);
}

/** `type` is the column's, as the SQL route names it. */
export function valueText(value: Json, type: string): string {
  if (value === null) return "NULL";
  if (typeof value === "number" && type === "timestamp") return dateTime(value);
  if (typeof value === "number" && type === "duration") return duration(value);
  return visible(typeof value === "object" ? JSON.stringify(value) : String(value));
}
