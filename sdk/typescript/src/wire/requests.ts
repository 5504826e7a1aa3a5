// The requests of one connection, numbered as the server numbers them and gathered into messages.

import { MESSAGE_BYTES_SOFT } from "../limits.js";
import { Writer } from "./bytes.js";

export const VERSION = 1;
/** The first byte of a WebSocket message. */
export const RELIABLE = 0;
export const UNRELIABLE = 1;
export const GOODBYE = 2;

/** The calls of a lost connection that a hello asks about. */
export interface Resume {
  key: Uint8Array;
  first: number;
  count: number;
  sentAfter: bigint;
}

export class Requests {
  private readonly out = new Writer();
  private readonly declared = new Map<string, number>();
  private calls = 0;

  constructor(
    private readonly send: (message: Uint8Array) => void,
    /** Told of the first request of each message, so that it can arrange a flush. */
    private readonly onFirst: () => void,
  ) {}

  hello(world: string, token: string, resume?: Resume): void {
    const out = this.start(resume ? 10 : 1)
      .number(VERSION)
      .text(world)
      .text(token);
    if (resume)
      out.bytes(resume.key).number(resume.first).number(resume.count).word(resume.sentAfter);
  }

  /** Gives the call's number. */
  call(name: string, signature: string, args: Uint8Array, hasReceipt: boolean): number {
    let reducer = this.declared.get(name + signature);
    if (reducer === undefined) {
      this.declared.set(name + signature, (reducer = this.declared.size));
      this.start(2).text(name).text(signature);
    }
    this.start(hasReceipt ? 7 : 3)
      .number(reducer)
      .bytes(args);
    return this.calls++;
  }

  subscribe(view: number, query: Uint8Array): void {
    this.start(5).number(view).raw(query);
  }

  unsubscribe(view: number): void {
    this.start(6).number(view);
  }

  ping(number: number): void {
    this.start(9).number(number);
  }

  flush(): void {
    if (this.out.length > 0) this.send(this.out.finish());
  }

  private start(kind: number): Writer {
    if (this.out.length >= MESSAGE_BYTES_SOFT) this.flush();
    if (this.out.length === 0) {
      this.out.byte(RELIABLE);
      this.onFirst();
    }
    return this.out.byte(kind);
  }
}
