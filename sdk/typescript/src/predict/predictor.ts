// The overlay: what the unanswered calls of predictable reducers would do to the server's rows.

import { areEqual } from "../cache/keys.js";
import type { CachedTable, Entry } from "../cache/table.js";
import type { Call } from "../calls.js";
import { PREDICTED_CALLS_MAX } from "../limits.js";
import { type Identity, plainFields } from "../schema.js";
import type { Interest, Subscriptions } from "../subscriptions.js";
import type { Module } from "./module.js";
import { type Changes, Operations, record } from "./operations.js";
import { Pins } from "./pins.js";
import { Sight } from "./sight.js";

/**
 * A reducer must give the same result with each. The first two make the Rust SDK's first draw its
 * least and its greatest, so even a rare chance shows. They alone are tried on later runs.
 */
const SEEDS = [0x61c8864680b583ebn, 0x31628af67b2131abn, 1n, 2n, 3n, 4n, 5n, 6n];

interface Pending {
  readonly call: Call;
  readonly reducer: number;
  readonly time: bigint;
  readonly pins: Set<Interest>;
  seeds: number;
}

export class Predictor {
  private module: Module | undefined;
  private sights: Sight[] = [];
  /** The position of each predictable reducer, by its name and signature. */
  private readonly reducers = new Map<string, number>();
  private readonly pins: Pins;
  private pending: Pending[] = [];
  private overlay: Changes = new Map();
  private guessed: [CachedTable, Entry][] = [];
  /** The tables that the overlay was worked out from, and the revision of each at the time. */
  private readonly basis = new Map<Sight, number>();

  constructor(
    private readonly subscriptions: Subscriptions,
    private readonly sender: () => Identity | undefined,
  ) {
    this.pins = new Pins(subscriptions);
  }

  /** Whether a committed call has changed a row whose exact value has not come yet. */
  get isBehind(): boolean {
    const isOpening = (pin: Interest) => pin.state === "opening";
    return this.pending.some(
      ({ call, pins }) => call.result?.status === "committed" && [...pins].some(isOpening),
    );
  }

  use(module: Module): void {
    const { tables, reducers } = module.schema;
    this.module = module;
    this.sights = tables.map((def) => new Sight(def, this.subscriptions, this.sender));
    this.pending = [];
    this.replay();
    this.reducers.clear();
    reducers.forEach(({ name, params, predictable }, at) => {
      if (predictable) this.reducers.set(name + JSON.stringify(plainFields(params)), at);
    });
  }

  /** Predicts a call, if it can be. Says whether that has changed the overlay. */
  add(call: Call, time: bigint): boolean {
    const reducer = this.reducers.get(call.reducer.name + call.signature);
    if (reducer === undefined || !this.sender() || this.pending.length >= PREDICTED_CALLS_MAX)
      return false;
    const pending = { call, reducer, time, pins: new Set<Interest>(), seeds: SEEDS.length };
    this.pending.push(pending);
    return this.run(pending);
  }

  /** Takes answered calls out, and runs the others again if anything under them has changed. */
  rebase(): void {
    if (this.pending.length === 0) return;
    // Until the cache shows a committed call, the overlay is the better picture.
    const hasCommitted = this.pending.some(({ call }) => call.result?.status === "committed");
    if (this.isBehind || (hasCommitted && this.subscriptions.isBehind)) return;
    const unanswered = this.pending.filter(({ call }) => !call.result);
    const isAnswered = unanswered.length < this.pending.length;
    const hasMoved = [...this.basis].some(([sight, revision]) => sight.table.revision !== revision);
    if (!isAnswered && (!hasMoved || this.subscriptions.isBehind)) return;
    this.pending = unanswered;
    this.replay();
  }

  /** Whether a call may still be in the overlay. */
  shows(call: Call): boolean {
    return this.pending.some((it) => it.call === call);
  }

  expire(now: number): void {
    this.pins.expire(now, (pin) => this.pending.some(({ pins }) => pins.has(pin)));
  }

  private replay(): void {
    for (const [table, entry] of this.guessed.splice(0)) {
      entry.guess = undefined;
      table.mark(entry);
    }
    this.overlay = new Map();
    this.basis.clear();
    for (const pending of this.pending) this.run(pending);
  }

  private run(pending: Pending): boolean {
    const { call, reducer, time } = pending;
    const reads = new Set<Sight>();
    const attempt = (turn: number) => {
      const operations = new Operations(this.sights, this.overlay, reads);
      const invocation = {
        reducer,
        args: call.args,
        sender: this.sender()!,
        time,
        seed: SEEDS[turn]!,
        // The client is not told this number, so nothing may depend on it either.
        connection: BigInt(turn + 1),
      };
      return this.module!.run(invocation, operations) ? operations.changes : undefined;
    };
    let changes = attempt(0);
    for (let turn = 1; changes && turn < pending.seeds; turn++) {
      const again = attempt(turn);
      if (!again || !areSame(changes, again)) changes = undefined;
    }
    for (const sight of reads)
      if (!this.basis.has(sight)) this.basis.set(sight, sight.table.revision);
    if (!changes || !this.pin(pending, changes)) return false;
    pending.seeds = 2;
    for (const [sight, rows] of changes) {
      const { table } = sight;
      for (const [key, leaves] of rows) {
        record(this.overlay, sight, key, leaves);
        const entry = table.entry(key);
        if (entry.guess === undefined) this.guessed.push([table, entry]);
        entry.guess = leaves && { leaves, makeRow: table.source!.makeRow };
        table.mark(entry);
      }
    }
    return changes.size > 0;
  }

  /** Holds the changed rows that have latest-class values. False if one cannot be held. */
  private pin({ pins }: Pending, changes: Changes): boolean {
    for (const [sight, rows] of changes) {
      for (const [key, row] of sight.hasLatest ? rows : []) {
        const pin = row && this.pins.hold(sight, key, row);
        if (pin) pins.add(pin);
        else if (row && !sight.isWhole) return false;
      }
    }
    return true;
  }
}

function areSame(a: Changes, b: Changes): boolean {
  const sameRows = ([sight, rows]: [Sight, NonNullable<ReturnType<Changes["get"]>>]) => {
    const others = b.get(sight);
    return (
      rows.size === others?.size && [...rows].every(([key, row]) => areEqual(row, others.get(key)))
    );
  };
  return a.size === b.size && [...a].every(sameRows);
}
