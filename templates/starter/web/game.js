// The game's page. `generated/` is written by `worldkeep dev` from src/lib.rs.

import { browserTokenStore } from "worldkeep";
import { connect } from "./generated/world.js";

/** How far the view reaches from the field's centre, in the world's units. */
const VIEW = 110;
/** Units a second. */
const SPEED = 70;
/** A longer frame counts as this long, since the server refuses a long step. */
const FRAME_SECONDS_MAX = 0.07;

const world = connect({
  world: "{{name}}",
  // With localStorage, every tab of a browser would be the same player.
  tokenStore: browserTokenStore("{{name}}", sessionStorage),
});
const players = world.tables.player;
const me = () => world.identity && players.by.identity.find(world.identity);
world.subscribe({ area: "player", focus: { x: 0, y: 0 }, radius: VIEW * Math.SQRT2 });
world.predict("generated/rules.wasm");

const canvas = document.getElementById("field");
const colour = (player) => `hsl(${player.id * 137.5 + 60} 75% 66%)`;
const label = (player) => player.name;

// The panel. What players write goes in as text, never as HTML.

world.onStatus((status, reason) => {
  const line = document.getElementById("status");
  line.className = status;
  line.textContent = reason ? `${status}: ${reason}` : status;
});

function listPlayers() {
  const here = players.rows().filter((player) => player.online);
  const items = here
    .sort((a, b) => a.id - b.id)
    .map((player) => {
      const item = document.createElement("li");
      item.textContent = label(player) + (player.identity === world.identity ? " (you)" : "");
      item.style.color = colour(player);
      return item;
    });
  document.getElementById("players").replaceChildren(...items);
}
players.onInsert(listPlayers);
players.onDelete(listPlayers);
players.onUpdate((player, old) => {
  if (label(player) !== label(old) || player.online !== old.online) listPlayers();
});

document.getElementById("rename").onsubmit = async (event) => {
  event.preventDefault();
  const input = event.target.elements.name;
  input.blur();
  const result = await world.call.rename(input.value);
  document.getElementById("problem").textContent = result.reason ?? "";
};

// Walking.

const held = new Set();
let pointer;
onkeydown = (event) => {
  if (!event.target.matches("input")) held.add(event.code);
};
onkeyup = (event) => held.delete(event.code);
onblur = () => held.clear();
canvas.onpointerdown =
  canvas.onpointermove =
  canvas.onpointerup =
  canvas.onpointerleave =
    (event) => {
      const toWorld = (pixels) => ((2 * pixels) / canvas.clientWidth - 1) * VIEW;
      const isPressed = event.buttons && event.type !== "pointerleave";
      pointer = isPressed ? { x: toWorld(event.offsetX), y: toWorld(event.offsetY) } : undefined;
    };

function walk(from, seconds) {
  const key = (...codes) => Number(codes.some((code) => held.has(code)));
  const dx = pointer ? pointer.x - from.x : key("ArrowRight", "KeyD") - key("ArrowLeft", "KeyA");
  const dy = pointer ? pointer.y - from.y : key("ArrowDown", "KeyS") - key("ArrowUp", "KeyW");
  const [length, step] = [Math.hypot(dx, dy), SPEED * seconds];
  // An input is not worth sending again after a lost link. `world.call` is for what is.
  if (length > (pointer ? step : 0)) world.input.walk((dx / length) * step, (dy / length) * step);
}

// Drawing.

function draw() {
  const side = Math.round(canvas.clientWidth * devicePixelRatio);
  if (canvas.width !== side) canvas.width = canvas.height = side;
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.translate(side / 2, side / 2);
  pen.scale(side / 2 / VIEW, side / 2 / VIEW);

  pen.fillStyle = "#283249";
  for (let at = -100; at <= 100; at += 20) {
    pen.fillRect(at - 0.15, -100, 0.3, 200);
    pen.fillRect(-100, at - 0.15, 200, 0.3);
  }

  pen.font = "4.5px system-ui, sans-serif";
  pen.textAlign = "center";
  // Others glide between the server's updates. Your own row is as you have predicted it.
  for (const player of players.interpolatedRows()) {
    pen.globalAlpha = player.online ? 1 : 0.2;
    pen.fillStyle = colour(player);
    pen.strokeStyle = "white";
    pen.beginPath();
    pen.arc(player.x, player.y, 4, 0, 2 * Math.PI);
    pen.fill();
    if (player.identity === world.identity) pen.stroke();
    pen.fillText(label(player), player.x, player.y - 6);
  }
}

let lastFrame = 0;
requestAnimationFrame(function frame(now) {
  requestAnimationFrame(frame);
  world.poll();
  const player = me();
  if (player) walk(player, Math.min((now - lastFrame) / 1000, FRAME_SECONDS_MAX));
  lastFrame = now;
  draw();
});

// For trying things in the browser's console.
window.world = world;
