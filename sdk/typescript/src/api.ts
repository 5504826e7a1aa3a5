// The public interfaces. Generated code fills in their type parameters.

import type { Off } from "./listeners.js";
import type { Field, Identity, ReducerDef, Row, TableDef, Timestamp, Value } from "./schema.js";
import type { TokenStore } from "./tokens.js";

export interface Options {
  /** The world's name. */
  world: string;
  /** The server's HTTP address, such as `http://localhost:7878`. A page's own by default. */
  url?: string | URL;
  /** Who to be. Without it the client uses the stored token, or else becomes a new guest. */
  token?: string;
  /** Where a guest's token is kept from one run to the next. */
  tokenStore?: TokenStore;
}

/** What generated code knows of a world. */
export interface WorldTypes {
  /** The names of its tables on the server. */
  names: string;
  tables: object;
  events: object;
  reducers: object;
}

/** A world with no generated code. */
export interface Untyped {
  names: string;
  tables: Record<never, never>;
  events: Record<never, never>;
  reducers: Record<never, never>;
}

/** `closed` and `rejected` are final. */
export type Status = "connecting" | "connected" | "reconnecting" | "closed" | "rejected";

/** A broadcast or a restart notice, from the server's operator. */
export interface Announcement {
  /** Plain text, never markup, of up to 4 KiB. It may be empty. */
  readonly text: string;
  /** The time left until the server restarts, if this warns of that. */
  readonly restartInMs: number | undefined;
}

/** How a call went. The promise of it never rejects. */
export type CallResult =
  | { readonly status: "committed"; readonly txn: bigint }
  | { readonly status: "failed" | "unknown"; readonly reason: string };

export type Called = Promise<CallResult>;

/** A module's `.wasm` file: its address or its bytes. */
export type ModuleSource = string | URL | ArrayBuffer | Uint8Array;

export interface Client<W extends WorldTypes = Untyped> {
  /** The cache. */
  readonly tables: W["tables"];
  readonly events: W["events"];
  /** Calls that run at most once and in order, and wait while the link is down. */
  readonly call: W["reducers"];
  /** Calls that are not worth repeating, such as a step. They fail while the link is down. */
  readonly input: W["reducers"];

  /** Fulfilled at the first welcome. Rejected if the client is turned away or closed before. */
  readonly ready: Promise<Identity>;
  readonly status: Status;
  /** Why the link was last lost or refused, while there is none. */
  readonly reason: string | undefined;
  readonly identity: Identity | undefined;
  readonly token: string | undefined;
  /** The transaction of the last update. */
  readonly txn: bigint;
  /** The quickest of the last round trips. */
  readonly roundTripMs: number | undefined;
  readonly bytesReceived: number;

  subscribe(query: Query<W["names"]>): Subscription;
  /** Applies what has arrived. Call it once a frame, or never: the client then polls itself. */
  poll(): void;
  /** An estimate that never goes back. */
  serverTime(): Timestamp;
  /** Runs the module's predictable reducers ahead of the server, from when this is fulfilled. */
  predict(module: ModuleSource): Promise<void>;
  /** Ends the client for good. The cache stays as the server last had it. */
  close(): void;

  /** A table by its name on the server. It is empty until a subscription fills it. */
  table(name: string): Table;
  /** An event table by its name on the server. */
  eventTable(name: string): EventTable;
  /** Calls a reducer by its description. */
  invoke(reducer: ReducerDef, args: readonly unknown[], kind?: "call" | "input"): Called;

  onStatus(callback: (status: Status, reason: string | undefined) => void): Off;
  /** Hears each broadcast and restart notice. It needs no subscription. */
  onAnnouncement(callback: (announcement: Announcement) => void): Off;
  /** Hears what has nowhere else to go, in place of `console.error`. */
  onError(callback: (error: Error) => void): Off;
}

/** Rows are never changed: an update is a new object. */
export interface Table<R = Row, I = UntypedIndexes> extends Iterable<R> {
  readonly name: string;
  /** What the server last said of it. */
  readonly definition: TableDef | undefined;
  readonly size: number;
  /** Its indexes, by name. */
  readonly by: I;
  rows(): R[];
  /** A row of the cache as it was a moment ago, if it is in an area and not under prediction. */
  interpolated(row: R): R;
  /** Every row, as `interpolated` gives it. */
  interpolatedRows(): R[];
  onInsert(callback: (row: R) => void): Off;
  onUpdate(callback: (row: R, old: R) => void): Off;
  onDelete(callback: (row: R) => void): Off;
}

export interface UniqueIndex<R, K extends readonly unknown[]> {
  find(...key: K): R | undefined;
}

export interface OrderedIndex<R, K extends readonly unknown[]> {
  /** The rows whose first columns have these values, in the index's order. */
  filter(...first: Partial<K>): R[];
}

export type UntypedIndexes = {
  readonly [index: string]: (UniqueIndex<Row, Value[]> & OrderedIndex<Row, Value[]>) | undefined;
};

export interface EventTable<R = Row> {
  readonly name: string;
  /** An event that several subscriptions carry is heard once. */
  on(callback: (event: R) => void): Off;
}

export type Query<Name extends string = string> =
  | { readonly table: Name }
  | AreaQuery<Name>
  | { readonly sql: string; readonly params?: readonly Parameter[] };

export type Parameter = string | number | bigint | boolean | Uint8Array;

export interface AreaQuery<Name extends string = string> {
  /** A table with a grid. */
  readonly area: Name;
  /** Tables with the same primary key. */
  readonly components?: readonly Name[];
  readonly focus: Focus<Name>;
  /** Everything within it is seen. */
  readonly radius: number;
  /** Cells beyond it are dropped. A quarter more than `radius` by default. */
  readonly leaveRadius?: number;
}

export type Focus<Name extends string = string> =
  | { readonly x: number; readonly y: number; readonly space?: number | bigint }
  /** A primary key, as an array if it has several columns. The table's types must be known. */
  | { readonly entity: unknown }
  /** A primary key, already encoded. */
  | { readonly key: Uint8Array }
  /** The entity whose row in `table` has the client's identity in the unique `column`. */
  | { readonly sender: { readonly table: Name; readonly column: string } };

export interface Subscription {
  /** It is `opening` again from a lost link until its rows are fresh. */
  readonly state: "opening" | "ready" | "ended";
  /** Fulfilled when the first rows are all there. Rejected if it ends before. */
  readonly ready: Promise<void>;
  /** The reason, if it was refused. */
  readonly error: string | undefined;
  /** What the server says of the tables that it has opened. */
  readonly tables: readonly TableDef[];
  /** The result's columns. Those of a table that a row may lack are options. */
  readonly columns: readonly Field[];
  /** The result in the query's order, as the server has it, with a value for each column. */
  values(): Value[][];
  /** The same, by the columns' names. A second `id` is `id_2`. */
  rows(): Row[];
  unsubscribe(): void;
  /** Fires when it first is ready, and after each message that changes its result. */
  onChange(callback: () => void): Off;
  /** Each event of a select over an event table, with a value for each column. */
  onEvent(callback: (values: Value[]) => void): Off;
  /** Events that the server dropped because the client read too slowly. */
  onMissed(callback: (count: number) => void): Off;
  onRefused(callback: (reason: string) => void): Off;
}
