// What one case has for one driver: a fresh world, a link to it, and players.

import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Link } from "../../tests/web/link.ts";
import type { Server } from "../../tests/web/server.ts";
import { Player, type Row } from "./player.ts";

export interface Driver {
  name: string;
  transport: "quic" | "laminar" | "websocket";
  predicts: boolean;
  /** Builds the driver, given the module's .wasm file, and gives the command that starts it. */
  prepare(wasm: string): Promise<string[]>;
}

/** What all stages share. */
export interface Theatre {
  server: Server;
  modules: { first: string; next: string; client: string };
  /** Kills the server and starts it again, once every driver in the case has asked. */
  crash(): Promise<void>;
}

let worlds = 0;

export class Stage {
  readonly world = `world-${worlds++}`;
  private readonly folder = mkdtempSync(join(tmpdir(), "worldkeep-"));
  readonly tokenFile = join(this.folder, "token");
  link!: Link;
  private readonly players: Player[] = [];

  constructor(
    readonly theatre: Theatre,
    readonly driver: Driver,
    private readonly command: string[],
  ) {}

  async open(): Promise<void> {
    const { transport } = this.driver;
    const { addresses } = this.theatre.server;
    this.link = await (transport === "websocket"
      ? Link.open("tcp", addresses.http)
      : Link.open("udp", addresses[transport]));
    await this.publish("first");
  }

  async close(): Promise<void> {
    await Promise.all(this.players.map((player) => player.kill()));
    this.link.close();
    rmSync(this.folder, { recursive: true });
    await this.request("DELETE", "");
  }

  /** Starts a driver and has it connect, without waiting to see how that goes. */
  async knock(): Promise<Player> {
    const player = new Player(this.command);
    this.players.push(player);
    await player.ask("connect", {
      transport: this.driver.transport,
      address: this.link.address,
      fingerprint: this.theatre.server.addresses.fingerprint,
      world: this.world,
      tokenFile: this.tokenFile,
      wasm: this.theatre.modules.client,
    });
    return player;
  }

  /** A connected player who holds these tables, with no reports so far. */
  async join(...tables: string[]): Promise<Player> {
    const player = await this.knock();
    await player.hear("connected");
    for (const table of tables) await player.subscribe(table);
    await player.catchUp();
    player.forget();
    return player;
  }

  async publish(module: "first" | "next"): Promise<void> {
    await this.request("PUT", "", readFileSync(this.theatre.modules[module]));
  }

  /** Runs statements as the owner, past the link, and gives the rows of the last. */
  async sql(...statements: string[]): Promise<Row[]> {
    let rows: Row[] = [];
    for (const text of statements) rows = (await this.request("POST", "/sql", text)).rows;
    return rows;
  }

  /** Posts to one of the operator's routes, for this world alone. */
  async operate(action: "broadcast" | "kick", body: object): Promise<void> {
    await this.theatre.server.post(`/v1/${action}`, { ...body, world: this.world });
  }

  private async request(method: string, path: string, body?: BodyInit) {
    const { addresses, token } = this.theatre.server;
    // A connection that was kept would be dead after a crash.
    const headers = { authorization: `Bearer ${token}`, connection: "close" };
    const url = `${addresses.http}/v1/worlds/${this.world}${path}`;
    const answer = await (await fetch(url, { method, headers, body })).json();
    if (answer.error) throw new Error(`${method} ${path}: ${answer.error}`);
    return answer;
  }
}
