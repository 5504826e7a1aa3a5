// A module's WebAssembly, behind the ABI of docs/abi.md. This file alone touches its memory.

import type { ModuleSource } from "../api.js";
import { importFromNode } from "../host.js";
import { PREDICTION_OPERATIONS_MAX } from "../limits.js";
import type { Identity, Schema } from "../schema.js";
import { Writer } from "../wire/bytes.js";
import { write } from "../wire/values.js";
import { type Answer, type Bound, type Operations, type Selection, Refusal } from "./operations.js";

interface Exports {
  memory: WebAssembly.Memory;
  worldkeep_start_v1(): void;
  worldkeep_describe(): void;
  worldkeep_reserve(length: number): number;
  worldkeep_call(call: number): number;
}

export interface Invocation {
  reducer: number;
  args: Uint8Array;
  sender: Identity;
  connection: bigint;
  time: bigint;
  seed: bigint;
}

/** A call must be at a multiple of this. */
const ALIGNMENT = 64;
const REFUSED = -1n;

export async function loadModule(source: ModuleSource): Promise<Module> {
  const bytes = typeof source === "string" || source instanceof URL ? await read(source) : source;
  return new Module(await WebAssembly.compile(bytes as BufferSource));
}

async function read(address: string | URL): Promise<ArrayBuffer | Uint8Array> {
  if (!globalThis.location && !/^https?:/.test(String(address))) {
    type Files = { readFile(path: string | URL): Promise<Uint8Array> };
    return (await importFromNode<Files>("node:fs/promises")).readFile(address);
  }
  const response = await fetch(address);
  if (!response.ok) throw new Error(`cannot load ${address}: status ${response.status}`);
  return response.arrayBuffer();
}

export class Module {
  readonly schema: Schema;
  /** Absent after a trap, which may have left the instance in any state. */
  private exports: Exports | undefined;
  private inbox = { address: 0, length: 0 };
  private operations: Operations | undefined;
  private operationsLeft = 0;
  private mustWait = false;
  /** What waits for `wk_take`, and what `wk_reply` was last given. */
  private kept: Uint8Array = new Uint8Array();
  private reply = "";

  constructor(private readonly compiled: WebAssembly.Module) {
    const names = WebAssembly.Module.exports(compiled).map((it) => it.name);
    if (!names.includes("worldkeep_start_v1"))
      throw new Error("the file is not a Worldkeep module of ABI version 1");
    this.start().worldkeep_describe();
    this.schema = JSON.parse(this.reply);
  }

  /** Runs a reducer. False if it fails, or does something that cannot be predicted. */
  run(call: Invocation, operations: Operations): boolean {
    const out = new Writer();
    write(out, "identity", call.sender, "sender");
    out.word(call.connection).word(call.time).word(call.seed);
    const bytes = out
      .word(BigInt(call.reducer) | (BigInt(call.args.length) << 32n))
      .raw(call.args)
      .finish();
    try {
      const exports = this.exports ?? this.start();
      if (this.inbox.length < bytes.length) {
        const length = Math.max(bytes.length, 4096);
        const address = exports.worldkeep_reserve(length + ALIGNMENT) >>> 0;
        if (address === 0) throw new Error("the module has no memory left");
        this.inbox = { address: Math.ceil(address / ALIGNMENT) * ALIGNMENT, length };
      }
      this.memory(this.inbox.address, bytes.length).set(bytes);
      this.operations = operations;
      this.operationsLeft = PREDICTION_OPERATIONS_MAX;
      this.mustWait = false;
      return exports.worldkeep_call(this.inbox.address) === 0 && !this.mustWait;
    } catch {
      this.exports = undefined;
      return false;
    } finally {
      this.operations = undefined;
    }
  }

  private start(): Exports {
    const instance = new WebAssembly.Instance(this.compiled, { worldkeep: this.imports() });
    this.inbox = { address: 0, length: 0 };
    this.exports = instance.exports as unknown as Exports;
    this.exports.worldkeep_start_v1();
    return this.exports;
  }

  private memory(address: number, length: number): Uint8Array {
    return new Uint8Array(this.exports!.memory.buffer, address >>> 0, length >>> 0);
  }

  /** The module is always given an answer, so that it returns and its instance can be kept. */
  private operate(operation: (on: Operations) => number | bigint | boolean): bigint {
    if (--this.operationsLeft < 0) throw new Error("the reducer makes too many operations");
    let reason = "only the server can tell";
    try {
      if (!this.mustWait) return BigInt(operation(this.operations!));
    } catch (error) {
      if (error instanceof Refusal) reason = error.message;
      else this.mustWait = true;
    }
    this.kept = new TextEncoder().encode(reason);
    return REFUSED;
  }

  private give({ count, bytes }: Answer, out: number, room: number): bigint {
    if (bytes.length <= room >>> 0) this.memory(out, bytes.length).set(bytes);
    else this.kept = bytes;
    return (BigInt(count) << 32n) | BigInt(bytes.length);
  }

  private selection(address: number): Selection {
    const view = new DataView(this.exports!.memory.buffer, address >>> 0, 36);
    const word = (at: number) => view.getUint32(4 * at, true);
    const float = (at: number) => view.getFloat32(4 * at, true);
    const bound = (at: number): Bound | undefined =>
      word(at)
        ? { isIncluded: word(at) === 1, values: this.memory(word(at + 1), word(at + 2)) }
        : undefined;
    switch (word(0)) {
      case 0:
        return { kind: "all" };
      case 1:
        return { kind: "equal", row: this.memory(word(1), word(2)) };
      case 2:
        return {
          kind: "range",
          index: word(1),
          isDescending: word(2) === 1,
          lower: bound(3),
          upper: bound(6),
        };
      case 3:
      case 4: {
        const circle = {
          space: view.getBigUint64(4, true),
          x: float(3),
          y: float(4),
          radius: float(5),
        };
        return { kind: "circle", circle, isNearestFirst: word(0) === 4 };
      }
    }
    throw new Error("a selection is of no known kind");
  }

  private imports(): Record<string, (...args: number[]) => unknown> {
    const at = (address: number, length: number) => this.memory(address, length);
    const wait = () => {
      this.mustWait = true;
      return this.operate(() => REFUSED);
    };
    return {
      wk_get: (table, index, key, length, column, out, room) =>
        this.operate((on) => this.give(on.get(table, index, at(key, length), column), out, room)),
      wk_insert: (table, row, length) => this.operate((on) => on.insert(table, at(row, length))),
      wk_update: (table, index, row, length) =>
        this.operate((on) => on.update(table, index, at(row, length))),
      wk_set: (table, index, key, keyLength, column, value, length) =>
        this.operate((on) => on.set(table, index, at(key, keyLength), column, at(value, length))),
      wk_delete: (table, index, key, length) =>
        this.operate((on) => on.delete(table, index, at(key, length))),
      wk_select: (table, selection, limit, out, room) =>
        this.operate((on) =>
          this.give(on.select(table, this.selection(selection), limit >>> 0), out, room),
        ),
      wk_delete_where: (table, selection, limit) =>
        this.operate((on) => on.deleteWhere(table, this.selection(selection), limit >>> 0)),
      wk_count: (table) => this.operate((on) => on.count(table)),
      wk_sweep: wait,
      wk_schedule: wait,
      wk_cancel: wait,
      wk_read_previous: wait,
      wk_take: (out, room) => {
        const part = this.kept.subarray(0, room >>> 0);
        if (part.length > 0) at(out, part.length).set(part);
        return this.kept.length;
      },
      wk_reply: (text, length) => void (this.reply = new TextDecoder().decode(at(text, length))),
      wk_log: () => {},
      wk_begin_span: () => 0,
      wk_end_span: () => {},
      wk_panic: (text, length) => {
        throw new Error(`the module panicked: ${new TextDecoder().decode(at(text, length))}`);
      },
    };
  }
}
