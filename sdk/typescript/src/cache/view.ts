// One opening of a subscription: its entities, as notices and datagrams leave them.

import type { TableDef, Value } from "../schema.js";
import { Reader } from "../wire/bytes.js";
import type { LaneSink } from "../wire/datagrams.js";
import type { Cache } from "./cache.js";
import { type Leaf, Layout, type MakeRow } from "./layout.js";
import { type Columns, Result } from "./result.js";
import type { CachedTable, Entry } from "./table.js";
import { Track } from "./track.js";

export interface Owner {
  /** Whether it is there only to keep a predicted row exact. */
  readonly isPin: boolean;
  /** Its rows from earlier openings that this one has not yet replaced. */
  readonly leftovers: Set<Part>;
}

/** One of a view's tables. */
interface Source {
  readonly layout: Layout;
  readonly hasLanes: boolean;
  /** The leaves that are interpolated. */
  readonly floats: number[];
  readonly spaceLeaf: number;
  table?: CachedTable;
  makeRow?: MakeRow;
}

/** An entity's row in one table. */
export class Part {
  entry: Entry | undefined = undefined;
  track: Track | undefined = undefined;
  /** The tick of values that a datagram has set and that the track has not had, or -1. */
  movedTick = -1;

  constructor(
    readonly view: View,
    readonly source: Source,
    public leaves: Value[],
  ) {}

  get makeRow(): MakeRow {
    return this.source.makeRow!;
  }

  get rank(): number {
    return (this.view.isStale ? 0 : 2) + (this.source.hasLanes ? 0 : 1);
  }

  replace(leaves: Value[]): void {
    const { spaceLeaf } = this.source;
    // There is no line from one space to another.
    if (spaceLeaf >= 0 && leaves[spaceLeaf] !== this.leaves[spaceLeaf]) this.track = undefined;
    this.leaves = leaves;
    this.publish(true);
  }

  /** Tells the cache of new values. */
  publish(mayChangeKey: boolean): void {
    const { table, layout } = this.source;
    if (!table) return;
    table.revision++;
    const entry = mayChangeKey ? table.entry(layout.keyOf(this.leaves)) : this.entry!;
    table.mark(entry);
    if (entry === this.entry) return;
    this.release();
    const { leftovers } = this.view.owner;
    if (leftovers.size > 0) {
      for (const old of entry.parts.filter((part) => leftovers.delete(part))) old.release();
    }
    entry.parts.push(this);
    this.entry = entry;
  }

  release(): void {
    const { entry, source } = this;
    if (!entry) return;
    entry.parts.splice(entry.parts.indexOf(this), 1);
    source.table!.revision++;
    source.table!.mark(entry);
    this.entry = undefined;
  }
}

interface Entity {
  tick: number;
  readonly parts: (Part | undefined)[];
}

export class View implements LaneSink {
  readonly entities = new Map<number, Entity>();
  readonly sources: Source[];
  result: Result;
  /** Whether its connection is lost or the server has opened it anew. */
  isStale = false;
  hasChanged = false;
  private readonly lanes: { table: number; leaf: number; valueOf: (step: number) => Value }[] = [];
  private readonly moved: Part[] = [];

  constructor(
    private readonly cache: Cache,
    readonly owner: Owner,
    readonly tables: readonly TableDef[],
  ) {
    if (!Array.isArray(tables) || tables.length === 0) throw new Error("a view has no tables");
    this.sources = tables.map((def: TableDef, table) => {
      const layout = new Layout(def);
      const latest = [...layout.leaves.entries()].filter(([, leaf]) => leaf.latest);
      for (const [leaf, it] of latest) this.lanes.push({ table, leaf, valueOf: stepReader(it) });
      const floats = latest.filter(([, leaf]) => leaf.type === "f32").map(([at]) => at);
      return {
        layout,
        hasLanes: latest.length > 0,
        floats,
        spaceLeaf: layout.find(def.grid?.space),
      };
    });
    this.result = new Result(this.sources.map((source) => source.layout));
  }

  setColumns(columns: Columns): void {
    this.result = new Result(
      this.sources.map((source) => source.layout),
      columns,
    );
  }

  /** Joins its tables to the cache's. It throws if generated types cannot be read from them. */
  bind(): void {
    this.sources.forEach((source, at) => {
      if (!this.result.isOfWorld(at)) return;
      source.table = this.cache.tableFor(source.layout.def);
      source.makeRow = source.table.bind(source.layout);
    });
  }

  put(handle: number, bytes: Uint8Array, tick: number, now: number): void {
    const reader = new Reader(bytes);
    const rows = this.sources.map(({ layout }) => {
      const row = reader.bytes();
      return row.length > 0 ? layout.read(new Reader(row)) : undefined;
    });
    reader.finish();
    const entity = this.entities.get(handle) ?? { tick, parts: [] };
    this.entities.set(handle, entity);
    entity.tick = tick;
    this.hasChanged = true;
    rows.forEach((leaves, at) => {
      if (leaves) {
        const part = (entity.parts[at] ??= new Part(this, this.sources[at]!, leaves));
        part.replace(leaves);
        follow(part, tick, now);
      } else {
        entity.parts[at]?.release();
        entity.parts[at] = undefined;
      }
    });
  }

  patch(handle: number, table: number, changes: Uint8Array): void {
    const part = this.entities.get(handle)?.parts[table];
    if (!part) throw new Error("a patch is for a row that is not there");
    const [leaves, reader] = [part.leaves.slice(), new Reader(changes)];
    while (!reader.isEmpty) {
      const at = reader.number();
      if (at >= leaves.length) throw new Error("a patch is for a column that is not there");
      leaves[at] = part.source.layout.leaves[at]!.decode(reader);
    }
    part.replace(leaves);
    this.hasChanged = true;
  }

  drop(handle: number): void {
    for (const part of this.entities.get(handle)?.parts ?? []) part?.release();
    if (this.entities.delete(handle)) this.hasChanged = true;
  }

  /** Passes an event to the cache, and gives its values. */
  emit(row: Uint8Array): Value[] | undefined {
    const { layout, table, makeRow } = this.sources[0]!;
    const leaves = layout.read(new Reader(row));
    if (table && !table.events.isEmpty)
      this.cache.hear(this, table, layout.keyOf(leaves), () => makeRow!(leaves));
    return this.result.valuesOf([{ leaves }]);
  }

  applyLane(at: number, handles: Int32Array, steps: Int32Array, count: number, tick: number): void {
    const lane = this.lanes[at];
    if (!lane) throw new Error("a datagram has a lane that its view lacks");
    for (let n = 0; n < count; n++) {
      const entity = this.entities.get(handles[n]! >>> 0);
      const part = entity?.parts[lane.table];
      if (!part || entity.tick > tick) continue;
      entity.tick = tick;
      part.leaves[lane.leaf] = lane.valueOf(steps[n]!);
      if (part.movedTick < 0) this.moved.push(part);
      part.movedTick = tick;
    }
  }

  /** Ends a datagram, once every lane of its rows is in. */
  publishMoves(now: number): void {
    for (const part of this.moved) {
      follow(part, part.movedTick, now);
      part.movedTick = -1;
      part.publish(!part.source.layout.hasPrimaryKey);
      this.hasChanged = true;
    }
    this.moved.length = 0;
  }

  *parts(): Iterable<Part> {
    for (const { parts } of this.entities.values()) for (const part of parts) if (part) yield part;
  }
}

function follow(part: Part, tick: number, now: number): void {
  const { floats } = part.source;
  if (part.track) part.track.add(tick, part.leaves, now);
  else if (floats.length > 0) part.track = new Track(floats, tick, part.leaves);
}

const BITS = new Int32Array(1);
const FLOAT = new Float32Array(BITS.buffer);

function stepReader({ type, latest, path }: Leaf): (step: number) => Value {
  const quantum = Math.fround(latest?.quantum ?? 0);
  if (quantum)
    return (step) => (step === -(2 ** 31) ? NaN : Math.fround(Math.fround(step) * quantum));
  switch (type) {
    case "f32":
      return (step) => ((BITS[0] = step), FLOAT[0]!);
    case "bool":
      return (step) => step !== 0;
    case "u8":
    case "u16":
    case "u32":
    case "i8":
    case "i16":
    case "i32": {
      const spare = 32 - Number(type.slice(1));
      return type[0] === "u"
        ? (step) => (step << spare) >>> spare
        : (step) => (step << spare) >> spare;
    }
  }
  throw new Error(`\`${path}\` has a type that cannot be latest-class`);
}
