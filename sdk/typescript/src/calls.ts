// Calls on their way: each is sent in order, runs at most once, and gets one result.
//
// A call is sent again only when the server has said that it had no effect.

import type { CallResult } from "./api.js";
import { ARGS_BYTES_MAX, RECEIPT_WINDOW_CALLS, WAITING_CALLS_MAX } from "./limits.js";
import { type ReducerDef, plainFields } from "./schema.js";
import { Writer } from "./wire/bytes.js";
import type { Requests, Resume } from "./wire/requests.js";
import { write } from "./wire/values.js";

const SIGNATURES = new WeakMap<ReducerDef, string>();

export class Call {
  readonly signature: string;
  readonly args: Uint8Array;
  receipt = -1;
  sentAfter = 0n;
  /** Set once it is known, which may be before the program is told. */
  result: CallResult | undefined;

  /** It throws if the arguments are not the reducer's. */
  constructor(
    readonly reducer: ReducerDef,
    args: readonly unknown[],
    readonly isInput: boolean,
    readonly tell: (result: CallResult) => void,
  ) {
    const [params, out] = [reducer.params ?? [], new Writer()];
    if (args.length > params.length)
      throw new Error(`\`${reducer.name}\` takes ${params.length} arguments, not ${args.length}`);
    params.forEach(({ name, type }, at) => write(out, type, args[at], name));
    if (out.length > ARGS_BYTES_MAX)
      throw new Error(`the arguments take ${out.length} bytes; the limit is ${ARGS_BYTES_MAX}`);
    this.args = out.finish();
    this.signature = SIGNATURES.get(reducer) ?? JSON.stringify(plainFields(params));
    SIGNATURES.set(reducer, this.signature);
  }
}

export class Calls {
  private waiting: Call[] = [];
  /** By number, on this connection. */
  private readonly sent = new Map<number, Call>();
  /** The unanswered calls of the last connection that was welcomed, oldest first. */
  private readonly receipted = new Set<Call>();
  private answered: Call[] = [];
  private requests: Requests | undefined;
  private nextReceipt = 0;

  constructor(private readonly lastTime: () => bigint) {}

  /** Why a call cannot be taken now, if it cannot. */
  refusal(call: Call): string | undefined {
    if (call.isInput && !this.requests) return "the link is down";
    if (this.waiting.length >= WAITING_CALLS_MAX)
      return `${WAITING_CALLS_MAX} calls are already waiting`;
  }

  add(call: Call): void {
    this.waiting.push(call);
    this.send();
  }

  /** Sends what the link and the window of receipts allow. */
  send(): void {
    let count = 0;
    for (const call of this.requests ? this.waiting : []) {
      if (!call.isInput) {
        const [oldest] = this.receipted;
        if (oldest && this.nextReceipt - oldest.receipt >= RECEIPT_WINDOW_CALLS) break;
        call.receipt = this.nextReceipt++;
        call.sentAfter = this.lastTime();
        this.receipted.add(call);
      }
      this.sent.set(
        this.requests!.call(call.reducer.name, call.signature, call.args, !call.isInput),
        call,
      );
      count++;
    }
    if (count > 0) this.waiting.splice(0, count);
  }

  handleOutcome(number: number, result: CallResult): void {
    const call = this.sent.get(number);
    if (!call) throw new Error(`an outcome is for call ${number}, which is not under way`);
    this.sent.delete(number);
    this.answer(call, result);
  }

  /** What the next hello asks. */
  question(key: Uint8Array): Resume {
    const calls = [...this.receipted];
    const { receipt: first = 0, sentAfter = 0n } = calls[0] ?? {};
    return { key, first, count: calls.length && calls.at(-1)!.receipt + 1 - first, sentAfter };
  }

  /** A welcome, with the answer to its hello's question. */
  handleWelcome(requests: Requests, txn = 0n, fates: Uint8Array = new Uint8Array()): void {
    const calls = [...this.receipted];
    const fateOf = (call: Call) => fates[call.receipt - calls[0]!.receipt];
    if (!calls.every((call) => fateOf(call)! <= 3))
      throw new Error("the receipts do not answer the hello");
    for (const call of calls) {
      if (fateOf(call) === 1) this.answer(call, { status: "committed", txn });
      if (fateOf(call) === 2)
        this.answer(call, {
          status: "failed",
          reason: "the call failed, and its reason was lost with the link",
        });
      if (fateOf(call) === 3)
        this.answer(call, {
          status: "unknown",
          reason: "the server no longer knows how the call went",
        });
    }
    this.waiting.unshift(...this.receipted);
    this.receipted.clear();
    this.nextReceipt = 0;
    this.requests = requests;
  }

  handleLost(): void {
    this.requests = undefined;
    for (const call of this.sent.values()) {
      if (call.isInput) this.answer(call, { status: "unknown", reason: "the link was lost" });
    }
    this.sent.clear();
    for (const call of this.waiting) {
      if (call.isInput) this.answer(call, { status: "failed", reason: "the link is down" });
    }
    this.waiting = this.waiting.filter((call) => !call.isInput);
  }

  handleEnd(reason: string): void {
    this.handleLost();
    for (const call of this.receipted) this.answer(call, { status: "unknown", reason });
    for (const call of this.waiting.splice(0)) this.answer(call, { status: "failed", reason });
  }

  /** Gives out results. Each is kept while the cache may tell another story. */
  tell(isCacheBehind: () => boolean, isGuessed: (call: Call) => boolean): void {
    if (this.answered.length === 0) return;
    const isBehind = isCacheBehind();
    this.answered = this.answered.filter((call) => {
      const { result, tell } = call;
      if (isBehind && (result!.status === "committed" || isGuessed(call))) return true;
      tell(result!);
      return false;
    });
  }

  private answer(call: Call, result: CallResult): void {
    call.result = result;
    this.receipted.delete(call);
    this.answered.push(call);
  }
}
