// Hosts and orders in words and colours. What a host wrote goes through `quoted`.

import { h } from "../../src/dom.js";
import { bytes, dateTime, visible } from "../../src/format.js";
import type { Deed, Host, Order, Status, Thresholds } from "./view.js";

/** A class of the style sheet. */
export type Tone = "good" | "busy" | "warn" | "bad" | "faint";

/** An alert asks for attention for this long. */
const ALERT_FRESH_MS = 3600_000;
const MEMORY_SHARE_HIGH = 0.9;

export const THRESHOLDS: [key: keyof Thresholds, label: string, example: string][] = [
  ["memory_limit", "Memory limit", "8GB, 80% or off"],
  ["restart_every", "Restart every", "6h or off"],
  ["countdown", "Countdown", "60s"],
];

export const quoted = (text: string): HTMLElement => h("bdi", "", visible(text));
export const when = (ms: number): string => dateTime(ms * 1000).slice(0, 19);

export function ago(now: number, ms: number | null | undefined): string {
  if (ms === null || ms === undefined) return "–";
  const seconds = Math.max(0, now - ms) / 1000;
  if (seconds < 5) return "just now";
  const units = [
    [86_400, "d"],
    [3600, "h"],
    [60, "min"],
  ] as const;
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

const sentence = (word: string) => word[0]!.toUpperCase() + word.slice(1).replaceAll("_", " ");

export function stateOf({ link, status }: Host): [label: string, tone: Tone] {
  if (link === "new") return ["Not yet heard", "faint"];
  if (link !== "online" || !status) return [sentence(link), link === "offline" ? "bad" : "faint"];
  const tones: Record<string, Tone> = { running: "good", halted: "bad", backing_off: "warn" };
  return [sentence(status.phase), tones[status.phase] ?? "busy"];
}

export function memoryShare(status: Status | null): number | undefined {
  return status?.memory_limit_bytes ? status.memory_bytes / status.memory_limit_bytes : undefined;
}

export function memoryTone(share: number): Tone {
  return share >= MEMORY_SHARE_HIGH ? "bad" : share >= 0.75 ? "warn" : "good";
}

export function memoryOf({ memory_bytes: used, memory_limit_bytes: limit }: Status): string {
  return limit ? `${bytes(used)} of ${bytes(limit)}` : bytes(used);
}

export function hasFreshAlert({ status }: Host, now: number): boolean {
  return now - (status?.alerts[0]?.time_ms ?? 0) < ALERT_FRESH_MS;
}

export function needsAttention(host: Host, now: number): boolean {
  if (host.link === "revoked") return false;
  const isFull = (memoryShare(host.status) ?? 0) >= MEMORY_SHARE_HIGH;
  return ["bad", "warn"].includes(stateOf(host)[1]) || isFull || hasFreshAlert(host, now);
}

export function deedOf(deed: Deed): string {
  switch (deed.do) {
    case "broadcast":
      return `Broadcast “${deed.text}”`;
    case "restore":
      return `Restore ${deed.backup}`;
    case "set_thresholds": {
      const given = THRESHOLDS.filter(([key]) => deed.thresholds[key]);
      const each = given.map(([key, label]) => `${label.toLowerCase()} ${deed.thresholds[key]}`);
      return `Set ${each.join(", ")}`;
    }
    default:
      return deed.do === "backup" ? "Back up" : "Restart";
  }
}

export const isOpen = ({ state }: Order): boolean => state === "waiting" || state === "running";

export function badge(order: Order): HTMLElement {
  const tones: Record<string, Tone> = { done: "good", cancelled: "faint" };
  return h("span", isOpen(order) ? "busy" : (tones[order.state] ?? "bad"), sentence(order.state));
}

/** Draws only when what is drawn has changed, so that focus, scrolling and selected text stay. */
export function onChange<T>(draw: (value: T) => void): (value: T) => void {
  let drawn: string | undefined;
  return (value) => {
    const text = JSON.stringify([value]);
    if (text !== drawn) draw(value);
    drawn = text;
  };
}
