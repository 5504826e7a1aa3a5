// Draws the world from the cache on each frame. Others are interpolated, and the player predicted.

import { groundPicture } from "./art/ground.js";
import { type Drawing, box, newPen } from "./art/pen.js";
import { drawPerson, drawThing } from "./art/things.js";
import { currentErrand } from "./controls.js";
import type { Errand } from "./errands.js";
import { type Point, SIGHT, distance, myEntity, myPosition, nameOf, tables } from "./game.js";
import { CHUNK_TILES } from "./land.js";

const TILE_PIXELS_MIN = 44;
/** Only the nearest players are named, so that a crowd stays readable. */
const NAMES_MAX = 6;
const HUES = 24;
/** A picture's size in tiles, and how far its top is above its feet. */
const PICTURE = { side: 2.4, rise: 1.85 };

export const canvas = document.querySelector<HTMLCanvasElement>("#scene")!;
const pen = canvas.getContext("2d", { alpha: false })!;
const pictures = new Map<string, HTMLCanvasElement>();
let camera: Point = { x: 0, y: 0 };
let tilePixels = 0;

/** Words that float over a place for a while. */
interface Caption {
  readonly text: string;
  readonly colour: string;
  readonly place: () => Point | undefined;
  readonly until: number;
}
let captions: Caption[] = [];

export function caption(
  text: string,
  colour: string,
  seconds: number,
  place: Caption["place"],
): void {
  captions = [
    ...captions.slice(-24),
    { text, colour, place, until: performance.now() + seconds * 1000 },
  ];
}

export function pointAt(clientX: number, clientY: number): Point {
  const tiles = (pixels: number, size: number): number =>
    (pixels * devicePixelRatio - size / 2) / tilePixels;
  return {
    x: camera.x + tiles(clientX, canvas.width),
    y: camera.y + tiles(clientY, canvas.height),
  };
}

function pixelsOf({ x, y }: Point): [number, number] {
  const pixels = (at: number, eye: number, size: number): number =>
    Math.round(at * tilePixels) - Math.round(eye * tilePixels - size / 2);
  return [pixels(x, camera.x, canvas.width), pixels(y, camera.y, canvas.height)];
}

/** A large window shows bigger tiles, not ones beyond what is subscribed to. */
function fitWindow(): void {
  const [width, height] = [innerWidth, innerHeight].map((side) =>
    Math.round(side * devicePixelRatio),
  ) as [number, number];
  if (tilePixels && canvas.width === width && canvas.height === height) return;
  Object.assign(canvas, { width, height });
  tilePixels = Math.ceil(
    Math.max(TILE_PIXELS_MIN * devicePixelRatio, Math.hypot(width, height) / 2 / SIGHT),
  );
  canvas.dataset.tilePixels = String(tilePixels / devicePixelRatio);
  pictures.clear();
}

function pictureOf(name: string, draw: Drawing): HTMLCanvasElement {
  if (!pictures.has(name)) {
    const fresh = newPen(Math.ceil(PICTURE.side * tilePixels));
    fresh.scale(tilePixels, tilePixels);
    fresh.translate(PICTURE.side / 2, PICTURE.rise);
    draw(fresh);
    pictures.set(name, fresh.canvas);
  }
  return pictures.get(name)!;
}

function write(text: string, colour: string, at: Point, rise: number): void {
  const [x, y] = pixelsOf({ x: at.x, y: at.y - rise });
  pen.fillStyle = colour;
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function ring(at: Point, radius: number, colour: string, squash = 1): void {
  pen.strokeStyle = colour;
  pen.beginPath();
  pen.ellipse(
    ...pixelsOf(at),
    radius * tilePixels,
    radius * tilePixels * squash,
    0,
    0,
    2 * Math.PI,
  );
  pen.stroke();
}

interface Figure extends Point {
  readonly picture: HTMLCanvasElement;
  /** The share of its health that is left. */
  readonly health: number;
}

function figures(players: readonly (Point & { readonly entity: number })[]): Figure[] {
  const all: Figure[] = [];
  const add = (
    { x, y }: Point,
    name = "",
    health = 1,
    draw: Drawing = (it) => drawThing(it, name),
  ): void => {
    const isSeen =
      Math.abs(x - camera.x) * tilePixels < canvas.width / 2 + tilePixels &&
      Math.abs(y - camera.y) * tilePixels < canvas.height / 2 + 2 * tilePixels;
    if (isSeen) all.push({ x, y, health, picture: pictureOf(name, draw) });
  };
  for (const resource of tables.resource) {
    const kind = tables.resourceKind.by.id.find(resource.kind);
    add(resource, resource.remaining ? kind?.name : kind?.isTree ? "stump" : "rubble");
  }
  for (const building of tables.building)
    add(building, tables.buildingKind.by.id.find(building.kind)?.name);
  for (const loot of tables.loot) add(loot, "loot");
  for (const monster of tables.monster.interpolatedRows()) {
    const kind = tables.monsterKind.by.id.find(monster.kind);
    if (kind) add(monster, kind.name, monster.health / kind.health);
  }
  for (const player of players) {
    const [look, health] = [
      tables.look.by.entity.find(player.entity),
      tables.health.by.entity.find(player.entity),
    ];
    if (!look || !health) continue;
    const style = [
      ((player.entity * 7) % HUES) * (360 / HUES),
      look.armour > 0,
      look.weapon + look.tool > 0,
    ] as const;
    if (health.points === 0) add(player, "grave");
    else
      add(player, `person ${style}`, health.points / health.pointsMax, (it) =>
        drawPerson(it, ...style),
      );
  }
  return all.sort((a, b) => a.y - b.y);
}

export function draw(hovered: Errand | undefined): void {
  fitWindow();
  const me = myPosition();
  camera = me ?? camera;
  box(pen, "#161d1a", 0, 0, canvas.width, canvas.height, 0);
  for (const chunk of tables.chunk) {
    const [x, y] = pixelsOf({ x: chunk.x - CHUNK_TILES / 2, y: chunk.y - CHUNK_TILES / 2 });
    const isSeen =
      x < canvas.width && y < canvas.height && Math.min(x, y) > -CHUNK_TILES * tilePixels;
    if (isSeen && chunk.space === me?.space) pen.drawImage(groundPicture(chunk, tilePixels), x, y);
  }
  if (!me) return;

  pen.lineWidth = tilePixels / 18;
  for (const claim of tables.claim)
    ring(claim, claim.radius, claim.owner === myEntity() ? "#e5b94ecc" : "#ffffff30");
  for (const [errand, colour] of [
    [hovered, "#ffffffcc"],
    [currentErrand(), "#e5b94e"],
  ] as const) {
    const place = errand?.place();
    if (place) ring({ x: place.x, y: place.y + 0.1 }, 0.55, colour, 0.65);
  }

  // Your own row is as you have predicted it, so the camera and you move as one.
  const players = tables.position
    .interpolatedRows()
    .map((it) => (it.entity === myEntity() ? { ...it, ...me } : it));
  for (const { x, y, picture, health } of figures(players)) {
    pen.drawImage(picture, ...pixelsOf({ x: x - PICTURE.side / 2, y: y - PICTURE.rise }));
    if (health >= 1) continue;
    const [left, top] = pixelsOf({ x: x - 0.3, y: y + 0.3 });
    box(pen, "#000a", left, top, tilePixels * 0.6, tilePixels / 11, 2);
    box(pen, "#e2604e", left, top, tilePixels * 0.6 * health, tilePixels / 11, 2);
  }
  ring({ x: me.x, y: me.y + 0.14 }, 0.36, "#ffe48a", 0.5);

  pen.font = `600 ${Math.round(tilePixels * 0.27)}px system-ui, sans-serif`;
  Object.assign(pen, {
    textAlign: "center",
    strokeStyle: "#000b",
    lineJoin: "round",
    lineWidth: tilePixels / 15,
  });
  const nearest = players.sort((a, b) => distance(a, me) - distance(b, me)).slice(0, NAMES_MAX);
  for (const player of nearest.reverse()) {
    write(
      nameOf(player.entity),
      player.entity === myEntity() ? "#ffe48a" : "#ffffffd0",
      player,
      0.92,
    );
  }
  const now = performance.now();
  captions = captions.filter((it) => it.until > now);
  for (const { text, colour, place, until } of captions) {
    const at = place();
    if (at) write(text, colour, at, 1.25 + Math.max(0, 1 - (until - now) / 900) * 0.6);
  }
  const place = hovered?.place();
  if (hovered && place) write(hovered.label, "#fff", place, -0.85);
}
