// The server's HTTP routes, as one token may use them.

/** A value as the routes give it. An integer that a double cannot hold is its digits. */
export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export interface Result {
  columns: string[];
  types: string[];
  rows: Json[][];
  /** For a write, the rows changed and its transaction. */
  changed?: number;
  txn?: number;
}

/** The history that is kept. Times are in microseconds. */
export interface Span {
  from: { txn: number; time: number };
  to: { txn: number; time: number };
}

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

function parseExactly(text: string): unknown {
  if (!/[^.\d]\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value: unknown, context?: { source?: string }) => {
    const isRounded = typeof value === "number" && !Number.isSafeInteger(value);
    return isRounded && /^-?\d+$/.test(context?.source ?? "") ? context!.source : value;
  });
}

export class Api {
  constructor(
    readonly token: string,
    private readonly onBadToken: (refusal: Refusal) => void = () => {},
  ) {}

  async send(path: string, init: RequestInit = {}): Promise<Response> {
    const headers = { Authorization: `Bearer ${this.token}` };
    const response = await fetch(path, { ...init, headers, cache: "no-store" }).catch((error) => {
      throw init.signal?.aborted ? error : new Error("The server cannot be reached.");
    });
    if (response.ok) return response;
    const body = (await response.json().catch(() => ({}))) as { error?: string };
    const refusal = new Refusal(response.status, body.error ?? `HTTP status ${response.status}`);
    if (response.status === 401) this.onBadToken(refusal);
    throw refusal;
  }

  async json<T>(path: string, init: RequestInit = {}): Promise<T> {
    const text = await (await this.send(path, init)).text();
    init.signal?.throwIfAborted();
    return parseExactly(text) as T;
  }

  post<T>(path: string, body?: Json): Promise<T> {
    return this.json(path, { method: "POST", body: JSON.stringify(body) });
  }
}

/** The routes of one world. */
export class WorldApi {
  constructor(
    readonly server: Api,
    readonly name: string,
  ) {}

  private path(rest: string): string {
    return `/v1/worlds/${encodeURIComponent(this.name)}${rest}`;
  }

  get<T>(rest: string, signal: AbortSignal): Promise<T> {
    return this.server.json(this.path(rest), { signal });
  }

  post<T>(rest: string, body?: Json): Promise<T> {
    return this.server.post(this.path(rest), body);
  }

  async file(rest: string): Promise<Blob> {
    return (await this.server.send(this.path(rest))).blob();
  }

  sql(
    sql: string,
    { signal, at, parameters }: { signal: AbortSignal; at?: string; parameters?: Json[] },
  ): Promise<Result> {
    const query = new URLSearchParams({ types: "true", ...(at ? { at } : {}) });
    const body = JSON.stringify({ sql, parameters });
    return this.server.json(this.path(`/sql?${query}`), { method: "POST", body, signal });
  }
}
