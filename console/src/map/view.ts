// The map of a grid table: its controls, and the loop that draws it while anything moves.

import {
  Fault,
  button,
  empty,
  fill,
  fitCanvas,
  h,
  select,
  setOptions,
  setText,
  toggle,
} from "../dom.js";
import { count, visible, whole } from "../format.js";
import { Turns, repeat } from "../tasks.js";
import type { View, World } from "../world.js";
import { Camera } from "./camera.js";
import { Crowd } from "./crowd.js";
import { Feed, LOAD_PX_MIN, type Sight } from "./feed.js";
import { steer } from "./gestures.js";
import { inspector } from "./inspector.js";
import { Layer, type Placed, idOf } from "./layer.js";
import { heaviest, loadOf } from "./load.js";
import { type Scene, paint } from "./paint.js";
import { timeline } from "./timeline.js";

const NAMES_MAX = 150;
const NAME_CHARS_MAX = 32;
const SPACES_MAX = 500;
const RECOUNT_MS = 200;
const SCRUB_GLIDE_MS = 130;
const PICK_PX = 10;

function layerMap(world: World, layer: Layer, picker: HTMLElement, signal: AbortSignal) {
  const [camera, crowd, fault] = [new Camera(layer.cell), new Crowd(), new Fault()];
  const scene: Scene = { camera, crowd, names: new Map() };
  const canvas = h("canvas", { tabIndex: 0, ariaLabel: `Map of ${layer.table.name}` });
  const status = h("span", { className: "faint status", role: "status", ariaLabel: "In view" });
  const [panel, blank, inspections] = [h("div"), h("p", "blank"), new Turns(signal)];
  const isStored = layer.table.kind !== "event";
  let sight: Sight | undefined;
  let [at, chosen] = [] as (string | undefined)[];
  let [hasLoad, isFollowing, isPlaced, isDue, isStale] = [true, false, false, false, true];
  let inView = 0;

  function redraw(): void {
    isStale = true;
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      if (signal.aborted) return;
      const isMoving = crowd.advance(performance.now());
      scene.chosen = chosen === undefined ? undefined : crowd.dots.get(chosen);
      if (isFollowing && scene.chosen)
        [camera.x, camera.y] = [scene.chosen.shownX, scene.chosen.shownY];
      paint(canvas.getContext("2d")!, scene);
      if (isMoving) redraw();
    });
  }

  /** What need not be worked out for every frame. */
  function recount(): void {
    if (!sight) return;
    feed.follow();
    if (!isStale) return;
    const { x0, y0, x1, y1 } = camera.box();
    const seen = [...crowd.dots.values()].filter(
      ({ x, y }) => x >= x0 && x <= x1 && y >= y0 && y <= y1,
    );
    const load = sight.load ?? loadOf(crowd.dots.values(), camera.block(LOAD_PX_MIN));
    const [side, all] = [load.block / layer.cell, load.squares.reduce((sum, it) => sum + it[2], 0)];
    const parts = [
      sight.load
        ? `${whole(crowd.dots.size)} of ${count(all, "row")} drawn`
        : `${count(seen.length, "row")} in view`,
      all > 0 &&
        `up to ${whole(heaviest(load))} in ${side === 1 ? "a cell" : `${side}×${side} cells`}`,
      sight.source,
    ];
    setText(status, parts.filter(Boolean).join(" · "));
    const nothing = isStored ? "No rows here." : "Events appear here as they happen.";
    setText(blank, seen.length || !fault.element.hidden ? "" : nothing);
    [scene.load, inView] = [hasLoad ? load : undefined, seen.length];
    redraw();
    isStale = false;
  }

  const show = (fresh: Sight) => {
    sight = fresh;
    crowd.update(fresh.rows, performance.now(), at ? SCRUB_GLIDE_MS : undefined);
    redraw();
  };
  const feed = new Feed(world, layer, camera, { show, report: fault.show }, signal);

  /** Frames every row of the space, if it has any. */
  async function fit(): Promise<void> {
    const { x, y, name, space } = layer;
    const finite = [x, y].map((column) => `abs(${column}) < 1e30`);
    const where = [...finite, ...(space ? [`${space} = ${feed.space}`] : [])].join(" AND ");
    const sql = `SELECT min(${x}), min(${y}), max(${x}), max(${y}) FROM ${name} WHERE ${where}`;
    const [x0, y0, x1, y1] = (await world.api.sql(sql, { signal, at })).rows[0]!;
    if (x0 === null) return;
    camera.fit({ x0: Number(x0), y0: Number(y0), x1: Number(x1), y1: Number(y1) });
    isPlaced = true;
    redraw();
  }

  const enter = (space: string) => {
    [feed.space, isPlaced] = [space, false];
    inspect(undefined);
    const framed = isStored ? fit().catch(fault.show) : Promise.resolve();
    void framed.then(() => feed.restart());
  };
  const spaces = select("Space", [["0", "Space 0"]], enter);

  /** Lists the spaces, and goes to the first rows of a table that had none. */
  async function survey(): Promise<void> {
    if (layer.space) {
      const sql = `SELECT ${layer.space}, count(*) FROM ${layer.name} GROUP BY 1 ORDER BY 2 DESC, 1`;
      const { rows } = await world.api.sql(`${sql} LIMIT ${SPACES_MAX}`, { signal, at });
      const sizes = new Map(rows.map(([space, size]) => [`${space}`, Number(size)]));
      if (!isPlaced && sizes.size && !sizes.has(feed.space)) feed.space = `${rows[0]![0]}`;
      sizes.set(feed.space, sizes.get(feed.space) ?? 0);
      const sorted = [...sizes].sort((a, b) => Number(a[0]) - Number(b[0]));
      setOptions(
        spaces,
        sorted.map(([space, size]) => [space, `Space ${space} (${whole(size)})`]),
      );
      spaces.value = feed.space;
    }
    if (isPlaced) return;
    await fit();
    if (isPlaced) feed.restart();
  }

  async function readNames(sql: string): Promise<void> {
    const where = `WHERE ${layer.inBox(camera.box(1.2), feed.space)} LIMIT ${2 * NAMES_MAX}`;
    const isRoomy = inView > 0 && inView <= NAMES_MAX;
    const rows = isRoomy ? (await world.api.sql(`${sql} ${where}`, { signal, at })).rows : [];
    if (!rows.length && !scene.names.size) return;
    const label = (name: string) => visible(name.slice(0, NAME_CHARS_MAX));
    scene.names = new Map(rows.map(([name, ...key]) => [idOf(key), label(name as string)]));
    redraw();
  }

  function inspect(id: string | undefined): void {
    const [turn, row] = [inspections.next(), id === undefined ? undefined : crowd.dots.get(id)];
    [chosen, isFollowing] = [id, false];
    const follow = (on: boolean) => {
      isFollowing = on;
      redraw();
    };
    const found = ({ x, y }: Placed) => {
      if (!isFollowing || scene.chosen || !Number.isFinite(x + y)) return;
      [camera.x, camera.y] = [x, y];
      redraw();
    };
    const acts = { moment: () => at, found, follow, close: () => inspect(undefined) };
    fill(panel, row && inspector(world, { layer, row, space: feed.space, ...acts }, turn));
    redraw();
  }

  function moved(): void {
    isPlaced = true;
    redraw();
  }

  function begin(): void {
    const recounts = setInterval(recount, RECOUNT_MS);
    signal.addEventListener("abort", () => clearInterval(recounts));
    if (!isStored) return feed.restart();
    // What fails here fails for the feed too, which reports it.
    const [ignore, names] = [() => {}, layer.names()];
    repeat(signal, 2000, ignore, () => survey().finally(() => feed.follow()));
    if (names) repeat(signal, 1000, ignore, () => readNames(names));
  }

  let hasBegun = false;
  fitCanvas(canvas, signal, () => {
    [camera.width, camera.height] = [canvas.clientWidth || 1, canvas.clientHeight || 1];
    paint(canvas.getContext("2d")!, scene);
    redraw();
    if (!hasBegun) begin();
    hasBegun = true;
  });
  const clicked = (left: number, top: number) =>
    isStored && inspect(crowd.nearest(...camera.worldAt(left, top), PICK_PX / camera.scale)?.id);
  steer(canvas, camera, { moved, clicked });

  const zoom = (label: string, ariaLabel: string, factor: number) => {
    const onclick = () => {
      camera.zoom(factor);
      moved();
    };
    return h("button", { ariaLabel, onclick }, label);
  };
  const loadToggle = toggle("Cell load", hasLoad, (on) => {
    hasLoad = on;
    redraw();
  });
  const travel = (moment?: string) => {
    at = moment;
    canvas.classList.toggle("past", !!at);
    feed.travel(at);
  };
  const typedSpace = h("input", { type: "number", min: "0", value: "0", ariaLabel: "Space" });
  typedSpace.onchange = () =>
    typedSpace.validity.valid && enter(`${BigInt(typedSpace.valueAsNumber || 0)}`);
  return h(
    "div",
    "pane",
    h(
      "div",
      "bar",
      picker,
      layer.space && (isStored ? spaces : typedSpace),
      zoom("+", "Zoom in", 2),
      zoom("−", "Zoom out", 0.5),
      isStored && button("Fit", () => void fit().catch(fault.show)),
      loadToggle,
      status,
    ),
    h("div", "map", canvas, blank, fault.element, panel),
    layer.table.kind === "durable"
      ? timeline(world, travel, signal)
      : h(
          "p",
          "faint",
          `This table is ${isStored ? "transient" : "of events"}, so it has no past.`,
        ),
  );
}

export const map: View = (world, signal) => {
  const { tables } = world.schema;
  const gridded = tables.filter(({ grid }) => grid);
  if (!gridded.length) {
    const example = h("code", "", "#[table(grid(x, y, cell = 32.0))]");
    return empty("No table has a grid", "The map shows tables that are declared as in ", example);
  }
  // What moves and is kept comes first, since that is most likely the players.
  const rank = ({ kind, columns }: (typeof tables)[number]): number =>
    kind === "event"
      ? 3
      : columns.some((it) => "latest" in it && it.latest)
        ? Number(kind === "transient")
        : 2;
  gridded.sort((a, b) => rank(a) - rank(b));
  const [turns, place] = [new Turns(signal), h("div", "place")];
  const choose = (at: string) =>
    fill(place, layerMap(world, new Layer(gridded[Number(at)]!, tables), picker, turns.next()));
  const picker = select(
    "Table",
    gridded.map(({ name }, at) => [`${at}`, name]),
    choose,
  );
  choose("0");
  return place;
};
