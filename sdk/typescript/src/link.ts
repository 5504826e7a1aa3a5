// One WebSocket, from its opening to its loss. It keeps what arrives until the client takes it.

import {
  PING_MS,
  QUICK_PINGS,
  QUICK_PING_MS,
  UNANSWERED_BEATS_MIN,
  BEAT_MS,
  CLOSE_MS_MAX,
} from "./limits.js";
import { Datagrams } from "./wire/datagrams.js";
import { GOODBYE, Requests, VERSION } from "./wire/requests.js";

/** Something that has happened on a link, and when. */
export type Arrival = { at: number } & (
  { kind: "open" } | { kind: "message"; bytes: Uint8Array } | { kind: "lost"; reason: string }
);

export class Link {
  readonly inbox: Arrival[] = [];
  readonly datagrams = new Datagrams();
  readonly requests = new Requests(
    (message) => this.send(message),
    () => queueMicrotask(() => this.flush()),
  );
  /** The tick of the last update. */
  tick = 0;
  welcomedAt: number | undefined;
  hasFallenSilent = false;
  private readonly socket: WebSocket;
  private isOver = false;
  private heardAt = performance.now();
  private ackedAt = 0;
  /** Beats since the server was asked something, if nothing has come since. */
  private unansweredBeats: number | undefined = 0;
  private pings = 0;
  private pingedAt = -Infinity;
  private readonly pingTimes = new Map<number, number>();

  constructor(
    Socket: typeof WebSocket,
    address: string,
    private readonly silenceMs: number,
    private readonly onArrival: () => void,
  ) {
    const socket = (this.socket = new Socket(address, `worldkeep.${VERSION}`));
    socket.binaryType = "arraybuffer";
    let reason = `cannot reach ${address}`;
    socket.onopen = () => {
      reason = "the link was closed";
      this.arrive({ at: performance.now(), kind: "open" });
    };
    socket.onmessage = ({ data }: MessageEvent<ArrayBuffer | string>) => {
      if (typeof data === "string") return this.lose("the server sent text, not a message");
      const bytes = new Uint8Array(data);
      if (bytes[0] === GOODBYE) return this.lose(new TextDecoder().decode(bytes.subarray(1)));
      this.heardAt = performance.now();
      if (this.welcomedAt !== undefined) this.unansweredBeats = undefined;
      this.arrive({ at: this.heardAt, kind: "message", bytes });
    };
    // A close follows each error, but Node would throw one that has no handler.
    socket.onerror = () => {};
    socket.onclose = () => this.lose(reason);
  }

  beat(now: number): void {
    if (
      this.unansweredBeats !== undefined &&
      ++this.unansweredBeats > UNANSWERED_BEATS_MIN &&
      now - this.heardAt >= this.silenceMs
    ) {
      this.hasFallenSilent = true;
      this.lose(`nothing has come from the server for ${this.silenceMs / 1000} s`);
    }
    this.keepUp(now, 0);
  }

  /** Sends what is due. It also runs after messages, since a hidden tab's timers hardly do. */
  keepUp(now: number, ackWaitMs = 2 * BEAT_MS): void {
    if (this.welcomedAt === undefined) return;
    if (now - this.pingedAt >= (this.pings < QUICK_PINGS ? QUICK_PING_MS : PING_MS)) {
      this.pingTimes.set(this.pings, (this.pingedAt = now));
      this.requests.ping(this.pings++);
      this.unansweredBeats ??= 0;
      this.flush();
    } else if (now - this.ackedAt >= ackWaitMs) {
      this.flush();
    }
  }

  /** When a ping was sent. */
  takePing(number: number): number | undefined {
    const sent = this.pingTimes.get(number);
    this.pingTimes.delete(number);
    return sent;
  }

  flush(): void {
    this.requests.flush();
    const ack = this.datagrams.takeAck();
    if (ack) this.send(ack);
    this.ackedAt = performance.now();
  }

  /** An orderly close lets what has been sent leave first. */
  close(isOrderly: boolean): void {
    if (isOrderly) this.flush();
    this.isOver = true;
    const socket: WebSocket & { terminate?(): void } = this.socket;
    if (socket.terminate && !isOrderly) return socket.terminate();
    if (socket.readyState === socket.CLOSED) return;
    socket.close();
    if (!socket.terminate) return;
    // The package `ws` would keep Node alive for 30 s over a close that is not answered.
    const timer = setTimeout(() => socket.terminate!(), CLOSE_MS_MAX);
    socket.onclose = () => clearTimeout(timer);
  }

  private send(message: Uint8Array): void {
    if (!this.isOver && this.socket.readyState === this.socket.OPEN) this.socket.send(message);
  }

  private lose(reason: string): void {
    if (this.isOver) return;
    this.inbox.push({ at: performance.now(), kind: "lost", reason });
    this.close(false);
    this.onArrival();
  }

  private arrive(arrival: Arrival): void {
    if (this.isOver) return;
    this.inbox.push(arrival);
    this.onArrival();
  }
}
