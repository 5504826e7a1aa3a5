// The client: it keeps a link up, applies each message whole, and then runs the callbacks.

import type {
  Announcement,
  CallResult,
  Called,
  Client,
  ModuleSource,
  Options,
  Query,
  Status,
  Subscription,
  WorldTypes,
} from "./api.js";
import { Cache } from "./cache/cache.js";
import type { CachedTable } from "./cache/table.js";
import type { View } from "./cache/view.js";
import { Call, Calls } from "./calls.js";
import { ServerClock, TickClock } from "./clock.js";
import { findWebSocket, socketAddress } from "./host.js";
import {
  BEAT_MS,
  POLL_PATIENCE_MS,
  RETRY_MS_MAX,
  RETRY_MS_MIN,
  SILENCE_MS_MAX,
  STEADY_LINK_MS,
} from "./limits.js";
import { type Arrival, Link } from "./link.js";
import { Deferred, Dispatcher, Listeners, type Off, messageOf } from "./listeners.js";
import { loadModule } from "./predict/module.js";
import { Predictor } from "./predict/predictor.js";
import {
  type Identity,
  type Named,
  type ReducerDef,
  type Schema,
  type Timestamp,
  propertyOf,
} from "./schema.js";
import { type Interest, Subscriptions } from "./subscriptions.js";
import { Reader } from "./wire/bytes.js";
import { type Notice, type Welcome, readNotices } from "./wire/notices.js";
import { RELIABLE, UNRELIABLE, VERSION } from "./wire/requests.js";

/** Starts connecting, and gives the client at once. It can be subscribed and called straight away. */
export function connect(options: Options): Client;
/** The form that generated code uses. */
export function connect<W extends WorldTypes>(options: Options, schema: Schema): Client<W>;
export function connect(options: Options, schema?: Schema): Client<WorldTypes> {
  return new Session(options, schema ?? { tables: [], reducers: [] });
}

function byProperty<D extends Named>(defs: readonly D[], make: (def: D) => unknown): object {
  return Object.fromEntries(defs.map((def) => [propertyOf(def), make(def)]));
}

class Session implements Client<WorldTypes> {
  readonly tables: object;
  readonly events: object;
  readonly call: object;
  readonly input: object;
  status: Status = "connecting";
  reason: string | undefined;
  identity: Identity | undefined;
  token: string | undefined;
  txn = 0n;
  bytesReceived = 0;

  private readonly dispatcher = new Dispatcher();
  private readonly statuses = new Listeners<[Status, string | undefined]>(this.dispatcher);
  private readonly announcements = new Listeners<[Announcement]>(this.dispatcher);
  private readonly welcome = new Deferred<Identity>();
  private readonly clock = new ServerClock();
  private readonly calls = new Calls(() => this.clock.told);
  private readonly cache: Cache;
  private readonly subscriptions: Subscriptions;
  private readonly predictor: Predictor;
  private readonly timer: ReturnType<typeof setInterval>;
  private dial: (() => Link) | undefined;
  private link: Link | undefined;
  /** What the last welcome gave for coming back. */
  private key: Uint8Array | undefined;
  private retryAt = 0;
  private retryMs = RETRY_MS_MIN;
  private silenceMs = SILENCE_MS_MAX;
  private isAwaited = false;

  constructor(
    private readonly options: Options,
    schema: Schema,
  ) {
    const address = socketAddress(options.url);
    if (typeof options.world !== "string") throw new TypeError("give the world's name as `world`");
    this.cache = new Cache(this.dispatcher, schema.tables);
    this.subscriptions = new Subscriptions(this.cache, this.dispatcher, () => this.show());
    this.predictor = new Predictor(this.subscriptions, () => this.identity);
    const table = (def: Named) => this.cache.table(def.name);
    this.tables = byProperty(
      schema.tables.filter((def) => def.kind !== "event"),
      table,
    );
    this.events = byProperty(
      schema.tables.filter((def) => def.kind === "event"),
      table,
    );
    const caller = (kind: "call" | "input") =>
      byProperty(
        schema.reducers,
        (def) =>
          (...args: unknown[]) =>
            this.invoke(def, args, kind),
      );
    this.call = caller("call");
    this.input = caller("input");
    this.timer = setInterval(() => this.beat(), BEAT_MS);
    this.start(address).catch((error) => {
      this.end("rejected", messageOf(error));
      this.show();
    });
  }

  get ready(): Promise<Identity> {
    this.isAwaited = true;
    return this.welcome.promise;
  }

  get roundTripMs(): number | undefined {
    return this.clock.roundTripMs;
  }

  table(name: string): CachedTable {
    return this.cache.table(name);
  }

  eventTable(name: string): CachedTable {
    return this.cache.table(name);
  }

  serverTime(): Timestamp {
    return this.clock.time(performance.now());
  }

  onStatus(callback: (status: Status, reason: string | undefined) => void): Off {
    return this.statuses.add(callback);
  }

  onAnnouncement(callback: (announcement: Announcement) => void): Off {
    return this.announcements.add(callback);
  }

  onError(callback: (error: Error) => void): Off {
    return this.dispatcher.errors.add(callback);
  }

  subscribe(query: Query): Subscription {
    const interest = this.subscriptions.add(query);
    if (this.isOver) interest.abandon(this.reason!);
    return interest;
  }

  invoke(reducer: ReducerDef, args: readonly unknown[], kind: "call" | "input" = "call"): Called {
    return new Promise<CallResult>((tell) => {
      let call;
      try {
        call = new Call(reducer, args, kind === "input", tell);
      } catch (error) {
        return tell({ status: "failed", reason: messageOf(error) });
      }
      const reason = this.isOver ? this.reason : this.calls.refusal(call);
      if (reason !== undefined) return tell({ status: "failed", reason });
      // First, so that the rows which it needs exactly are subscribed to before the call runs.
      const arrival = this.serverTime() + BigInt(Math.round((this.roundTripMs ?? 0) * 500));
      const hasGuessed = this.predictor.add(call, arrival);
      this.calls.add(call);
      if (hasGuessed) this.show();
    });
  }

  async predict(module: ModuleSource): Promise<void> {
    this.predictor.use(await loadModule(module));
  }

  poll(): void {
    this.cache.frameTime = performance.now();
    this.work(this.cache.frameTime);
  }

  close(): void {
    this.end("closed", "the client was closed");
    this.show();
  }

  private get isOver(): boolean {
    return this.status === "closed" || this.status === "rejected";
  }

  private async start(address: string): Promise<void> {
    const Socket = await findWebSocket();
    this.token = this.options.token || (await this.options.tokenStore?.load()) || undefined;
    if (this.isOver) return;
    this.dial = () => new Link(Socket, address, this.silenceMs, () => this.pollIfNobodyDoes());
    this.link = this.dial();
  }

  private beat(): void {
    const now = performance.now();
    if (!this.link && now >= this.retryAt) this.link = this.dial?.();
    this.link?.beat(now);
    this.pollIfNobodyDoes();
  }

  private pollIfNobodyDoes(): void {
    const now = performance.now();
    if (now - (this.cache.frameTime ?? -Infinity) < POLL_PATIENCE_MS) return;
    this.cache.frameTime = undefined;
    this.work(now);
  }

  private work(now: number): void {
    // A callback that polls would see the cache move under the callbacks after it.
    if (this.dispatcher.isRunning) return;
    const { link } = this;
    for (const arrival of link?.inbox.splice(0) ?? []) {
      if (this.link !== link) break;
      try {
        this.handle(link!, arrival);
      } catch (cause) {
        const error = new Error(`the server's message is malformed: ${messageOf(cause)}`, {
          cause,
        });
        this.dispatcher.report(error);
        this.lose(error.message);
      }
      this.show();
    }
    this.predictor.expire(now);
    this.show();
    this.link?.keepUp(performance.now());
  }

  /** Brings what the program reads up to date, and tells it. */
  private show(): void {
    this.predictor.rebase();
    this.cache.settle();
    this.subscriptions.announce();
    this.calls.tell(
      () => this.subscriptions.isBehind || this.predictor.isBehind,
      (call) => this.predictor.shows(call),
    );
    this.dispatcher.run();
  }

  private handle(link: Link, arrival: Arrival): void {
    if (arrival.kind === "lost") return this.lose(arrival.reason);
    if (arrival.kind === "open") {
      link.requests.hello(
        this.options.world,
        this.token ?? "",
        this.key && this.calls.question(this.key),
      );
      return this.subscriptions.handleOpened(link.requests);
    }
    this.bytesReceived += arrival.bytes.length;
    const reader = new Reader(arrival.bytes);
    const kind = reader.byte();
    if (kind === RELIABLE) this.handleNotices(link, readNotices(reader), arrival.at);
    else if (kind === UNRELIABLE) this.handleDatagram(link, reader, arrival.at);
    else throw new Error(`there is no message of class ${kind}`);
  }

  private handleNotices(link: Link, notices: Notice[], at: number): void {
    const { active } = this.subscriptions;
    let current: Interest | undefined;
    for (const notice of notices) {
      switch (notice.kind) {
        case "welcome": {
          const receipts = notices.find((other) => other.kind === "receipts");
          if (notice.version !== VERSION || notice.tickMs === 0)
            throw new Error("the welcome is of another version");
          this.calls.handleWelcome(link.requests, receipts?.txn, receipts?.fates);
          this.handleWelcome(link, notice, at);
          break;
        }
        case "receipts":
        case "unknown":
          break;
        case "announcement": {
          const { text, restartInMs: ms } = notice;
          const restartInMs = ms && Math.max(0, Math.round(at + ms - performance.now()));
          this.announcements.emit({ text, restartInMs });
          break;
        }
        case "rejected":
          return this.end("rejected", notice.reason);
        case "pong": {
          const sent = link.takePing(notice.ping);
          if (sent !== undefined) this.clock.handlePong(sent, at, notice.time);
          break;
        }
        case "committed":
          this.calls.handleOutcome(notice.call, { status: "committed", txn: notice.txn });
          break;
        case "failed":
          this.calls.handleOutcome(notice.call, { status: "failed", reason: notice.reason });
          break;
        case "update":
          link.tick = notice.tick;
          this.txn = notice.txn;
          this.cache.ticks.observe(at, notice.tick);
          break;
        case "opened":
          active.get(notice.view)?.open(JSON.parse(notice.json));
          break;
        case "refused":
          active.get(notice.view)?.end(notice.reason);
          break;
        case "in":
          current = active.get(notice.view);
          break;
        default:
          current?.apply(notice, link.tick, this.cache.ticks.tick(at));
      }
    }
    this.calls.send();
  }

  private handleWelcome(
    link: Link,
    { token, identity, key, tickMs, time }: Welcome,
    at: number,
  ): void {
    if (this.token === undefined) {
      const save = async () => this.options.tokenStore?.save(token);
      save().catch((error) => this.dispatcher.report(error));
    }
    this.token = token;
    this.identity = identity;
    this.key = key;
    link.welcomedAt = at;
    this.clock.handleWelcome(at, time);
    this.cache.ticks = new TickClock(tickMs);
    this.setStatus("connected", undefined);
    this.welcome.resolve(identity);
  }

  private handleDatagram(link: Link, reader: Reader, at: number): void {
    const views = new Set<View>();
    const tick = link.datagrams.apply(reader, link.tick, (id, openings) => {
      const interest = this.subscriptions.active.get(id);
      const view = interest?.openings === openings ? interest.view : undefined;
      if (view) views.add(view);
      return view;
    });
    if (tick !== undefined) this.cache.ticks.observe(at, tick);
    for (const view of views) view.publishMoves(this.cache.ticks.tick(at));
  }

  private lose(reason: string): void {
    const now = performance.now();
    if (now - (this.link!.welcomedAt ?? now) >= STEADY_LINK_MS) this.retryMs = RETRY_MS_MIN;
    this.retryAt = now + this.retryMs * (0.5 + Math.random() / 2);
    this.retryMs = Math.min(2 * this.retryMs, RETRY_MS_MAX);
    // A WebSocket shows nothing of a message until it is whole, and first rows come in one. So what
    // looked like silence may have been a slow download, which the next link must have time for.
    const { welcomedAt, hasFallenSilent } = this.link!;
    const isOpening = [...this.subscriptions.active.values()].some((it) => it.state === "opening");
    if (!isOpening) this.silenceMs = SILENCE_MS_MAX;
    else if (hasFallenSilent && welcomedAt !== undefined) this.silenceMs *= 2;
    this.link!.close(false);
    this.link = undefined;
    this.subscriptions.handleLost();
    this.calls.handleLost();
    this.setStatus(this.key ? "reconnecting" : "connecting", reason);
  }

  private end(status: "closed" | "rejected", reason: string): void {
    if (this.isOver) return;
    clearInterval(this.timer);
    this.link?.close(true);
    this.link = this.dial = undefined;
    for (const interest of this.subscriptions.active.values()) interest.abandon(reason);
    this.calls.handleEnd(reason);
    this.welcome.reject(new Error(reason));
    const isHeard = !this.statuses.isEmpty || (this.isAwaited && !this.key);
    if (status === "rejected" && !isHeard)
      this.dispatcher.report(new Error(`turned away: ${reason}`));
    this.setStatus(status, reason);
  }

  private setStatus(status: Status, reason: string | undefined): void {
    if (status === this.status && reason === this.reason) return;
    this.status = status;
    this.reason = reason;
    this.statuses.emit(status, reason);
  }
}
