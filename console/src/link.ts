// Subscriptions to a world, over one game connection that is opened when the first is wanted.

import { type Client, connect } from "worldkeep";
import type { Json } from "./api.js";
import { converter } from "./values.js";

export interface Watch {
  /** The least time between two calls of `rows`. */
  restMs: number;
  /** Whether an `f32` may come as 0.10000000149 for 0.1, which is much quicker. */
  isRough?: boolean;
  /** The whole result, once it is ready and whenever it has changed. */
  rows(rows: Json[][]): void;
  /** New events, oldest first. */
  events?(rows: Json[][]): void;
  /** No more will come. */
  refused(why: string): void;
}

export class Link {
  private client?: Client;

  constructor(
    private readonly world: string,
    private readonly token: string,
    signal: AbortSignal,
    private readonly onStatus: () => void,
  ) {
    signal.addEventListener("abort", () => this.client?.close());
  }

  get isLost(): boolean {
    return this.client?.status === "reconnecting";
  }

  private open(): Client {
    if (this.client && this.client.status !== "rejected") return this.client;
    this.client = connect({ world: this.world, token: this.token });
    this.client.onStatus(this.onStatus);
    return this.client;
  }

  watch(sql: string, signal: AbortSignal, watch: Watch): void {
    if (signal.aborted) return;
    const client = this.open();
    const subscription = client.subscribe({ sql });
    let [timer, toldAt, hasChanged] = [0, 0, false];
    const events: ReturnType<typeof subscription.values> = [];

    const tell = () => {
      [timer, toldAt] = [0, performance.now()];
      const converters = subscription.columns.map(({ type }) => converter(type, watch.isRough));
      const plain = (rows: typeof events) =>
        rows.map((row) => row.map((value, at) => converters[at]!(value)));
      if (hasChanged) watch.rows(plain(subscription.values()));
      if (events.length) watch.events?.(plain(events.splice(0)));
      hasChanged = false;
    };
    const tellSoon = () => {
      timer ||= window.setTimeout(tell, toldAt + watch.restMs - performance.now());
    };
    const end = () => {
      stops.splice(0).forEach((stop) => stop());
      signal.removeEventListener("abort", end);
      clearTimeout(timer);
      subscription.unsubscribe();
    };
    const refuse = (why: string) => {
      end();
      watch.refused(why);
    };
    const stops = [
      subscription.onChange(() => {
        hasChanged = true;
        tellSoon();
      }),
      subscription.onEvent((values) => {
        events.push(values);
        tellSoon();
      }),
      subscription.onRefused(refuse),
      // A first try that fails may mean a proxy that passes HTTP but not WebSocket.
      client.onStatus((status, reason) => {
        if (reason && (status === "rejected" || status === "connecting")) refuse(reason);
      }),
    ];
    signal.addEventListener("abort", end);
    if (client.status === "connecting" && client.reason) refuse(client.reason);
  }
}
