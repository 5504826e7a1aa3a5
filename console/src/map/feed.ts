// Fetching the rows that the map shows.
//
// The present comes from an area where one can hold the view, and otherwise from a query that is
// repeated. The past comes from one query at a time, always for the newest moment wanted.

import type { Json } from "../api.js";
import { Turns, repeat, sleep } from "../tasks.js";
import type { World } from "../world.js";
import { type Box, type Camera, contains } from "./camera.js";
import type { Layer, Placed } from "./layer.js";
import type { Load } from "./load.js";

/** The server makes an area of a box with sides of up to 256 cells. */
const AREA_CELLS_MAX = 254;
/** More would not fit a connection's budget for updates at a useful rate. */
const AREA_ROWS_MAX = 4000;
const ROWS_MAX = 20_000;
/** How much more than the view is fetched, so that a short pan needs nothing new. */
const MARGIN = 1.3;
const POLL_MS = 500;
/** Keeps a drag of the slider under a token's usual rate of queries. */
const PAST_REST_MS = 60;
const EVENT_SHOWN_MS = 3000;
export const LOAD_PX_MIN = 14;

export interface Sight {
  rows: Placed[];
  source: "live" | "polled" | "past";
  /** Given if there are more rows than these: the count of all. */
  load?: Load;
}

export class Feed {
  space = "0";
  private box?: Box;
  private at?: string;
  private isPastStale = false;
  private isReadingPast = false;
  /** What is being set up, and what is on show. The second goes on until the first has rows. */
  private readonly turns: Turns;
  private showing?: AbortController;

  constructor(
    private readonly world: World,
    private readonly layer: Layer,
    private readonly camera: Camera,
    private readonly out: { show(sight: Sight): void; report(error?: unknown): void },
    private readonly signal: AbortSignal,
  ) {
    this.turns = new Turns(signal);
    signal.addEventListener("abort", () => this.showing?.abort());
  }

  /** Fetches afresh if the camera has left what is fetched, or needs much less. */
  follow(): void {
    const [box, view] = [this.box, this.camera.box()];
    const isAmple = box && contains(box, view) && box.x1 - box.x0 < 2 * (view.x1 - view.x0);
    if (!isAmple) this.restart();
  }

  /** Moves to a moment, or with none to the present. */
  travel(at?: string): void {
    this.at = at;
    this.restart();
  }

  restart(): void {
    const box = (this.box = this.camera.box(MARGIN));
    const turn = this.turns.next();
    if (this.at === undefined) {
      this.present(box, turn).catch(() => turn.aborted || this.poll(box, turn, true));
    } else {
      this.showing?.abort();
      void this.past();
    }
  }

  private async query(box: Box, signal: AbortSignal, at?: string): Promise<Sight> {
    const { layer, world } = this;
    const from = `FROM ${layer.name} WHERE ${layer.inBox(box, this.space)}`;
    const ask = (sql: string) => world.api.sql(sql, { signal, at });
    const { columns, rows } = await ask(`SELECT ${layer.needed()} ${from} LIMIT ${ROWS_MAX}`);
    const sight: Sight = { rows: layer.place(columns, rows), source: at ? "past" : "polled" };
    if (rows.length < ROWS_MAX) return sight;
    const block = this.camera.block(LOAD_PX_MIN);
    const square = [layer.x, layer.y].map((column) => `floor(${column} / ${block})`).join(", ");
    const squares = (await ask(`SELECT ${square}, count(*) ${from} GROUP BY 1, 2`)).rows;
    return { ...sight, load: { block, squares: squares as Load["squares"] } };
  }

  private async past(): Promise<void> {
    this.isPastStale = true;
    if (this.isReadingPast) return;
    this.isReadingPast = true;
    const isWanted = () => this.at !== undefined && !this.signal.aborted;
    while (this.isPastStale && isWanted()) {
      this.isPastStale = false;
      const rest = sleep(PAST_REST_MS);
      let fault: unknown;
      const sight = await this.query(this.box!, this.signal, this.at).catch((error): Sight => {
        fault = error;
        return { rows: [], source: "past" };
      });
      if (!isWanted()) break;
      this.out.show(sight);
      this.out.report(fault);
      await rest;
    }
    this.isReadingPast = false;
  }

  /** If `isForNow`, it tries for an area again once one would hold the rows. */
  private poll(box: Box, turn: AbortSignal, isForNow = false): void {
    this.showing?.abort();
    repeat(turn, POLL_MS, this.out.report, async () => {
      const sight = await this.query(box, turn);
      this.out.show(sight);
      if (isForNow && sight.rows.length < AREA_ROWS_MAX * 0.75) {
        void sleep(POLL_MS).then(() => turn.aborted || this.restart());
      }
    });
  }

  private async present(box: Box, turn: AbortSignal): Promise<void> {
    const { layer, world, out } = this;
    const from = `FROM ${layer.name} WHERE ${layer.inBox(box, this.space)}`;
    if (layer.table.kind === "event") return this.listen(`SELECT * ${from}`, turn);
    if (Math.max(box.x1 - box.x0, box.y1 - box.y0) > AREA_CELLS_MAX * layer.cell) {
      return this.poll(box, turn);
    }
    const counted = await world.api.sql(`SELECT count(*) ${from}`, { signal: turn });
    if (Number(counted.rows[0]![0]) > AREA_ROWS_MAX) return this.poll(box, turn, true);

    const area = new AbortController();
    turn.addEventListener("abort", () => this.showing === area || area.abort());
    const giveUp = (isForNow: boolean) => {
      area.abort();
      if (!turn.aborted) this.poll(box, turn, isForNow);
    };
    const rows = (rows: Json[][]) => {
      if (this.showing !== area) this.showing?.abort();
      this.showing = area;
      out.show({ rows: layer.place(this.columns(), rows), source: "live" });
      out.report();
      // An area has a rim of whole cells, and the crowd may have grown.
      if (rows.length > 2 * AREA_ROWS_MAX) giveUp(true);
    };
    world.link.watch(`SELECT * ${from}`, area.signal, {
      restMs: 25,
      isRough: true,
      rows,
      refused: () => giveUp(false),
    });
  }

  private columns(): string[] {
    return this.layer.table.columns.map(({ name }) => name);
  }

  /** Events have a place but are not stored, so each is shown for a moment. */
  private listen(sql: string, turn: AbortSignal): void {
    const recent = new Set<Placed[]>();
    const show = () => {
      if (!turn.aborted) this.out.show({ rows: [...recent].flat(), source: "live" });
    };
    const events = (rows: Json[][]) => {
      const placed = this.layer.place(this.columns(), rows);
      recent.add(placed);
      show();
      setTimeout(() => recent.delete(placed) && show(), EVENT_SHOWN_MS);
    };
    this.world.link.watch(sql, turn, { restMs: 25, rows: show, events, refused: this.out.report });
  }
}
