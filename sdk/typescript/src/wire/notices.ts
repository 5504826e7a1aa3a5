// The notices of a reliable message from the server.

import type { Identity } from "../schema.js";
import { Reader, hex } from "./bytes.js";

export interface Welcome {
  kind: "welcome";
  version: number;
  token: string;
  identity: Identity;
  tickMs: number;
  time: bigint;
  key: Uint8Array;
}

/** A notice about the view of the last `in`. */
export type ViewNotice =
  | { kind: "put"; handle: number; rows: Uint8Array }
  | { kind: "patch"; handle: number; table: number; changes: Uint8Array }
  | { kind: "drop"; handle: number }
  | { kind: "event"; row: Uint8Array }
  | { kind: "missed"; count: number }
  | { kind: "ready" }
  | { kind: "columns"; json: string };

export type Notice =
  | Welcome
  | ViewNotice
  | { kind: "committed"; call: number; txn: bigint }
  | { kind: "failed"; call: number; reason: string }
  | { kind: "update"; tick: number; txn: bigint }
  | { kind: "opened"; view: number; json: string }
  | { kind: "refused"; view: number; reason: string }
  | { kind: "in"; view: number }
  | { kind: "receipts"; txn: bigint; fates: Uint8Array }
  | { kind: "pong"; ping: number; time: bigint }
  | { kind: "rejected"; reason: string }
  | { kind: "announcement"; text: string; restartInMs: number | undefined }
  | { kind: "unknown" };

/** From this kind up a notice has a length, so that what a later server adds can be skipped. */
const FIRST_SKIPPABLE = 18;

/** Reads all of them, so that nothing of a message that is cut short is applied. */
export function readNotices(reader: Reader): Notice[] {
  const notices = [];
  while (!reader.isEmpty) notices.push(readNotice(reader));
  return notices;
}

function readNotice(r: Reader): Notice {
  const kind = r.byte();
  switch (kind) {
    case 1:
      return {
        kind: "welcome",
        version: r.number(),
        token: r.text(),
        identity: hex(r.take(16)),
        tickMs: r.number(),
        time: r.time(),
        key: r.bytes().slice(),
      };
    case 2:
      return { kind: "committed", call: r.number(), txn: r.wide() };
    case 3:
      return { kind: "failed", call: r.number(), reason: r.text() };
    case 4:
      return { kind: "update", tick: r.number(), txn: r.wide() };
    case 5:
      return { kind: "opened", view: r.number(), json: r.text() };
    case 6:
      return { kind: "refused", view: r.number(), reason: r.text() };
    case 7:
      return { kind: "in", view: r.number() };
    case 8:
      return { kind: "put", handle: r.number(), rows: r.bytes() };
    case 9:
      return { kind: "patch", handle: r.number(), table: r.number(), changes: r.bytes() };
    case 10:
      return { kind: "drop", handle: r.number() };
    case 11:
      return { kind: "event", row: r.bytes() };
    case 12:
      return { kind: "missed", count: r.number() };
    case 13:
      return { kind: "ready" };
    case 14:
      return { kind: "columns", json: r.text() };
    case 15:
      return { kind: "receipts", txn: r.wide(), fates: r.bytes() };
    case 16:
      return { kind: "pong", ping: r.number(), time: r.time() };
    case 17:
      return { kind: "rejected", reason: r.text() };
    case 18: {
      const body = new Reader(r.bytes());
      const [text, restart] = [body.text(), body.number()];
      return { kind: "announcement", text, restartInMs: restart ? restart - 1 : undefined };
    }
  }
  if (kind < FIRST_SKIPPABLE) throw new Error(`there is no notice of kind ${kind}`);
  r.bytes();
  return { kind: "unknown" };
}
