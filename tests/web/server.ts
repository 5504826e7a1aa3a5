// A real `worldkeep serve` process on a folder of its own.

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const WORLDKEEP = process.env.WORLDKEEP_BIN ?? join(ROOT, "target/debug/worldkeep");

export const run = promisify(execFile);

/** Builds a package of the workspace to WebAssembly, and gives the file's path. */
export async function buildModule(name: string, ...flags: "--client"[]): Promise<string> {
  return (await run(join(ROOT, "scripts/build-modules"), [...flags, name])).stdout.trim();
}

/** Waits for `look` to give something truthy, and gives that. */
export async function until<T>(what: string, look: () => T | Promise<T>, limitMs = 60_000) {
  const deadline = Date.now() + limitMs;
  for (;;) {
    const found = await look();
    if (found) return found as NonNullable<T>;
    if (Date.now() > deadline) throw new Error(`gave up waiting until ${what}`);
    await new Promise((resume) => setTimeout(resume, 20));
  }
}

export class Server {
  readonly data = mkdtempSync(join(tmpdir(), "worldkeep-"));
  addresses!: { http: string; quic: string; laminar: string; fingerprint: string };
  private child!: ChildProcess;

  private constructor(private readonly flags: string[]) {}

  static async start(...flags: string[]): Promise<Server> {
    const server = new Server(flags);
    await server.launch();
    return server;
  }

  get token(): string {
    return readFileSync(join(this.data, "admin.token"), "utf8").trim();
  }

  /** Starts the process, on the same ports as before if it has run. */
  async launch(): Promise<void> {
    const { quic = "127.0.0.1:0", laminar = "127.0.0.1:0" } = this.addresses ?? {};
    const where = ["--data", this.data, "--listen", quic, "--laminar", laminar];
    this.child = spawn(WORLDKEEP, ["serve", "--json", "--log", "warn", ...where, ...this.flags], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    const [line] = await once(createInterface(this.child.stdout!), "line");
    const printed = JSON.parse(line);
    if (printed.error) throw new Error(printed.error);
    this.addresses = printed;
  }

  /** Runs a command of the program against this server, as its owner, and gives its JSON. */
  async command(...args: string[]) {
    const env = {
      ...process.env,
      WORLDKEEP_SERVER: this.addresses.http,
      WORLDKEEP_TOKEN: this.token,
    };
    return JSON.parse((await run(WORLDKEEP, ["--json", ...args], { env })).stdout);
  }

  /** Posts JSON to a route, as the owner, and gives the answer. A refusal throws. */
  async post(path: string, body: object) {
    // A connection that was kept would be dead after a crash.
    const headers = { authorization: `Bearer ${this.token}`, connection: "close" };
    const init = { method: "POST", headers, body: JSON.stringify(body) };
    const answer = await (await fetch(this.addresses.http + path, init)).json();
    if (answer.error) throw new Error(`POST ${path}: ${answer.error}`);
    return answer;
  }

  async sql(world: string, text: string): Promise<unknown[][]> {
    return (await this.command("sql", world, text)).rows;
  }

  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    if (this.child.kill(signal)) await once(this.child, "exit");
  }

  async dispose(): Promise<void> {
    await this.kill();
    rmSync(this.data, { recursive: true });
  }
}
