// Subscriptions, which outlive connections and the views that the server opens for them.
//
// A subscription's rows stay in the cache until a new view replaces them or is ready without them.
// That is why a reconnect or a publish shows only as differences.

import type { Query, Subscription } from "./api.js";
import type { Cache } from "./cache/cache.js";
import { areEqual } from "./cache/keys.js";
import { type Owner, type Part, View } from "./cache/view.js";
import { Deferred, type Dispatcher, Listeners, type Off, messageOf } from "./listeners.js";
import type { Field, Row, TableDef, Value } from "./schema.js";
import type { ViewNotice } from "./wire/notices.js";
import { encodeQuery } from "./wire/query.js";
import type { Requests } from "./wire/requests.js";

export class Interest implements Subscription, Owner {
  state: Subscription["state"] = "opening";
  error: string | undefined;
  readonly leftovers = new Set<Part>();
  /** The view that the server is filling or keeping up. */
  view: View | undefined;
  openings = 0;
  /** The query's bytes. */
  request: Uint8Array = new Uint8Array();
  /** The view that results are read from: the last that was ready, or else the first. */
  private shown: View | undefined;
  private isBound = false;
  private wasReady = false;
  private isAwaited = false;
  private readonly readiness = new Deferred<void>();
  private readonly changes: Listeners<[]>;
  private readonly events: Listeners<[Value[]]>;
  private readonly misses: Listeners<[number]>;
  private readonly refusals: Listeners<[string]>;

  constructor(
    private readonly all: Subscriptions,
    readonly id: number,
    readonly query: Query,
    readonly isPin: boolean,
  ) {
    this.changes = new Listeners(all.dispatcher);
    this.events = new Listeners(all.dispatcher);
    this.misses = new Listeners(all.dispatcher);
    this.refusals = new Listeners(all.dispatcher);
  }

  get ready(): Promise<void> {
    this.isAwaited = true;
    return this.readiness.promise;
  }

  get tables(): readonly TableDef[] {
    return this.shown?.tables ?? [];
  }

  get columns(): readonly Field[] {
    return this.shown?.result.columns ?? [];
  }

  /** Whether the cache has its rows as they were before a lost link or a publish. */
  get isBehind(): boolean {
    return this.wasReady && this.state === "opening";
  }

  /** Its rows stay in the cache while the link is down. */
  get lastReady(): View | undefined {
    return this.wasReady ? this.shown : undefined;
  }

  values(): Value[][] {
    return valuesOf(this.shown);
  }

  rows(): Row[] {
    return this.values().map((values) => this.shown!.result.named(values));
  }

  unsubscribe(): void {
    if (this.state === "ended") return;
    this.end();
    this.all.show();
  }

  onChange(callback: () => void): Off {
    return this.changes.add(callback);
  }

  onEvent(callback: (values: Value[]) => void): Off {
    return this.events.add(callback);
  }

  onMissed(callback: (count: number) => void): Off {
    return this.misses.add(callback);
  }

  onRefused(callback: (reason: string) => void): Off {
    return this.refusals.add(callback);
  }

  open(tables: readonly TableDef[]): void {
    this.retire();
    this.openings++;
    this.view = new View(this.all.cache, this, tables);
    this.isBound = false;
    if (!this.wasReady) this.shown = this.view;
  }

  /** Sets the view aside, with its rows still in the cache. */
  retire(): void {
    this.state = "opening";
    if (!this.view) return;
    this.view.isStale = true;
    for (const part of this.view.parts()) if (part.entry) this.leftovers.add(part);
    this.view = undefined;
  }

  apply(notice: ViewNotice, tick: number, now: number): void {
    const { view } = this;
    if (this.state === "ended") return;
    if (!view) throw new Error("a notice is for a view that has not been opened");
    if (notice.kind === "columns") return view.setColumns(JSON.parse(notice.json));
    try {
      if (!this.isBound) view.bind();
      this.isBound = true;
    } catch (error) {
      return this.end(messageOf(error));
    }
    switch (notice.kind) {
      case "put":
        return view.put(notice.handle, notice.rows, tick, now);
      case "patch":
        return view.patch(notice.handle, notice.table, notice.changes);
      case "drop":
        return view.drop(notice.handle);
      case "missed":
        return this.all.afterRows(() => this.misses.emit(notice.count));
      case "event": {
        const values = view.emit(notice.row);
        return values && this.all.afterRows(() => this.events.emit(values));
      }
      case "ready":
        this.dropLeftovers();
        view.hasChanged = !this.wasReady || (!this.changes.isEmpty && !areAlike(this.shown!, view));
        this.shown = view;
        this.state = "ready";
        this.wasReady = true;
        this.readiness.resolve();
    }
  }

  announce(): void {
    if (this.state !== "ready" || !this.view!.hasChanged) return;
    this.view!.hasChanged = false;
    this.changes.emit();
  }

  /** Takes its rows out of the cache. A reason makes it a refusal. */
  end(reason?: string): void {
    this.retire();
    this.dropLeftovers();
    this.shown = undefined;
    this.abandon(reason ?? "the subscription was ended");
    if (reason === undefined) return;
    this.error = reason;
    this.all.afterRows(() => {
      const isHeard = this.isPin || !this.refusals.isEmpty || (this.isAwaited && !this.wasReady);
      if (isHeard) this.refusals.emit(reason);
      else this.all.dispatcher.report(new Error(`a subscription was refused: ${reason}`));
    });
  }

  /** Ends it, and leaves its rows. */
  abandon(reason: string): void {
    this.state = "ended";
    this.all.forget(this);
    this.readiness.reject(new Error(reason));
  }

  private dropLeftovers(): void {
    for (const part of this.leftovers) part.release();
    this.leftovers.clear();
  }
}

const valuesOf = (view?: View) => view?.result.values(view.entities.values()) ?? [];

function areAlike(a: View, b: View): boolean {
  const names = (view: View) => view.result.columns.map((column) => column.name);
  return areEqual(names(a), names(b)) && areEqual(valuesOf(a), valuesOf(b));
}

export class Subscriptions {
  readonly active = new Map<number, Interest>();
  private requests: Requests | undefined;
  private nextId = 0;
  private announcements: (() => void)[] = [];

  constructor(
    readonly cache: Cache,
    readonly dispatcher: Dispatcher,
    /** Shows a change that came from the program, not from a message. */
    readonly show: () => void,
  ) {}

  get isBehind(): boolean {
    for (const interest of this.active.values()) if (interest.isBehind) return true;
    return false;
  }

  add(query: Query, isPin = false): Interest {
    const interest = new Interest(this, this.nextId++, query, isPin);
    try {
      interest.request = encodeQuery(query, (name) => this.cache.table(name).shape);
      this.active.set(interest.id, interest);
      this.requests?.subscribe(interest.id, interest.request);
    } catch (error) {
      interest.end(messageOf(error));
    }
    return interest;
  }

  forget({ id }: Interest): void {
    if (this.active.delete(id)) this.requests?.unsubscribe(id);
  }

  handleOpened(requests: Requests): void {
    this.requests = requests;
    for (const { id, request } of this.active.values()) requests.subscribe(id, request);
  }

  handleLost(): void {
    this.requests = undefined;
    for (const interest of this.active.values()) {
      interest.retire();
      interest.openings = 0;
    }
  }

  afterRows(announcement: () => void): void {
    this.announcements.push(announcement);
  }

  /** Queues the callbacks of subscriptions, once those of rows are queued. */
  announce(): void {
    for (const interest of this.active.values()) interest.announce();
    for (const announcement of this.announcements.splice(0)) announcement();
  }
}
