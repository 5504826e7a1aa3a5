// The runner's end of one driver process. README.md has the lines that pass between them.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { until } from "../../tests/web/server.ts";

export type Row = unknown[];

export interface Report {
  on: string;
  identity?: string;
  name?: string;
  reason?: string;
  text?: string;
  restartInMs?: number | null;
  table?: string;
  row?: Row;
  old?: Row;
  seen?: [items: number, gold: number];
  call?: number;
  outcome?: string;
}

const CHANGES = ["insert", "update", "delete"];
const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 60_000);

export class Player {
  /** Every report since the last `forget`. */
  reports: Report[] = [];
  private readonly child: ChildProcess;
  private readonly replies: ((reply: unknown) => void)[] = [];
  private readonly ended: Promise<unknown>;
  private hasEnded = false;
  private calls = 0;

  constructor([program, ...args]: string[]) {
    this.child = spawn(program!, args, { stdio: ["pipe", "pipe", "inherit"] });
    // A driver that has died, or never started, shows as that in whatever waits for it.
    this.ended = once(this.child, "close")
      .catch((error) => console.error(`cannot start the driver: ${error.message}`))
      .finally(() => (this.hasEnded = true));
    this.child.stdin!.on("error", () => {});
    createInterface(this.child.stdout!).on("line", (text) => {
      const line = JSON.parse(text);
      if ("reply" in line) this.replies.shift()!(line.reply);
      else this.reports.push(line);
    });
  }

  /** Waits for `look` to give something, and names the latest reports if it never does. */
  async until<T>(what: string, look: () => T | Promise<T>) {
    const watch = async () => {
      const found = await look();
      if (!found && this.hasEnded) throw new Error(`the driver ended before ${what}`);
      return found;
    };
    return until(what, watch, PATIENCE_MS).catch((error) => {
      const last = this.reports.slice(-12).map((report) => JSON.stringify(report));
      throw new Error([`${error.message}; the last reports were:`, ...last].join("\n"));
    });
  }

  async ask<T = Row[]>(command: string, keys: object = {}): Promise<T> {
    let answer: { reply: unknown } | undefined;
    this.replies.push((reply) => (answer = { reply }));
    this.child.stdin!.write(`${JSON.stringify({ do: command, ...keys })}\n`);
    return (await this.until(`\`${command}\` is answered`, () => answer)).reply as T;
  }

  all(on: string, keys: Partial<Report> = {}): Report[] {
    const wanted = Object.entries({ on, ...keys }) as [keyof Report, unknown][];
    const same = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);
    return this.reports.filter((report) => wanted.every(([key, is]) => same(report[key], is)));
  }

  /** Waits for a report with these values. */
  hear(on: string, keys: Partial<Report> = {}): Promise<Report> {
    return this.until(`${on} ${JSON.stringify(keys)} is reported`, () => this.all(on, keys)[0]);
  }

  forget(): void {
    this.reports = [];
  }

  /** The row callbacks so far, sorted, each like `update purse 1,25 > 1,15`. */
  changes(): string[] {
    const changes = this.reports.filter(({ on }) => CHANGES.includes(on));
    return changes.map((c) => `${c.on} ${c.table} ${c.old ? `${c.old} > ` : ""}${c.row}`).sort();
  }

  async subscribe(name: string, query: object = { table: name }): Promise<void> {
    await this.ask("subscribe", { name, ...query });
    await this.hear("ready", { name });
  }

  /** The cached rows, sorted, each like `1,25`. */
  async rows(table: string): Promise<string[]> {
    return (await this.ask("rows", { table })).map(String).sort();
  }

  /** Makes a call. Gives its number, and the rows of `walker` in the same frame. */
  async start(reducer: string, args: unknown[], input = false) {
    const call = this.calls++;
    return { call, walkers: await this.ask("call", { call, reducer, args, input }) };
  }

  /** Waits for a call's outcome. */
  async outcome({ call }: { call: number }): Promise<string> {
    return (await this.hear("result", { call })).outcome!;
  }

  /** Makes a call and waits for its result. */
  async call(reducer: string, ...args: unknown[]): Promise<Report> {
    return this.hear("result", { call: (await this.start(reducer, args)).call });
  }

  /** Waits until the cache shows all that the server has committed. */
  async catchUp(): Promise<void> {
    const { outcome, reason } = await this.call("note", "-");
    if (outcome !== "committed") throw new Error(`a plain call was ${outcome}: ${reason}`);
  }

  /** Has the driver close its client, as a game does when it quits. */
  async quit(): Promise<void> {
    this.child.stdin!.end();
    await this.until("the driver exits", () => this.hasEnded);
    if (this.child.exitCode !== 0) throw new Error(`the driver exited ${this.child.exitCode}`);
  }

  async kill(): Promise<void> {
    this.child.kill("SIGKILL");
    await this.ended;
  }
}
