// Draws the circles. It uses no generated code: rows have whatever columns the world has now, so
// `hits` appears in them when `circles-v2` is published.

import { connect } from "/sdk/worldkeep.js";

const BOX_SIDE = 1024;
/** How long a circle glows after a collision. */
const GLOW_MS = 400;
/** How long a broadcast is shown, and a restart that has not come. */
const BANNER_MS = 20_000;
const ADD_CIRCLES = { name: "add_circles", params: [{ name: "n", type: "u32" }] };

const world = connect({ world: "circles" });
const circles = world.table("circle");
const centre = { x: BOX_SIDE / 2, y: BOX_SIDE / 2 };
world.subscribe({ area: "circle", focus: centre, radius: BOX_SIDE * Math.SQRT1_2 });

const element = (id) => document.getElementById(id);

world.onStatus((status, reason) => {
  element("status").className = status;
  element("status").textContent = reason ? `${status}: ${reason}` : status;
  if (status !== "reconnecting") restartAt = -Infinity;
});

let broadcast = { text: "", at: 0 };
let restartAt = -Infinity;
world.onAnnouncement(({ text, restartInMs }) => {
  broadcast = { text, at: performance.now() };
  restartAt = broadcast.at + (restartInMs ?? -Infinity);
});

function showBanner(now) {
  const show = (id, text) => element(id).textContent === text || (element(id).textContent = text);
  const left = Math.ceil((restartAt - now) / 1000);
  const countdown = left > 0 ? `Restart in ${left} s` : "Restarting…";
  show("broadcast", now < broadcast.at + BANNER_MS ? broadcast.text : "");
  show("restart", now < restartAt + BANNER_MS ? countdown : "");
}

for (const button of document.querySelectorAll("button")) {
  button.onclick = async () => {
    const result = await world.invoke(ADD_CIRCLES, [Number(button.value)]);
    element("problem").textContent = result.reason ?? "";
  };
}

/** When each circle last collided. */
const struck = new Map();
circles.onUpdate((circle, old) => {
  if (circle.hits > old.hits) struck.set(circle.id, performance.now());
});

let counted = { bytes: 0, at: performance.now() };
setInterval(() => {
  const rows = circles.rows();
  const collide = circles.definition?.columns.some(({ name }) => name === "hits") ?? false;
  const hits = rows.reduce((sum, circle) => sum + circle.hits, 0);
  const now = { bytes: world.bytesReceived, at: performance.now() };
  const kbitPerS = (8 * (now.bytes - counted.bytes)) / (now.at - counted.at);
  counted = now;
  element("count").textContent = rows.length.toLocaleString("en");
  element("collisions").textContent = collide ? Math.floor(hits / 2).toLocaleString("en") : "off";
  element("rate").textContent = `${Math.round(kbitPerS)} kbit/s`;
  element("hint").hidden = collide;
}, 500);

requestAnimationFrame(function draw(now) {
  requestAnimationFrame(draw);
  world.poll();
  showBanner(performance.now());
  const canvas = element("box");
  const side = Math.round(canvas.clientWidth * devicePixelRatio);
  if (canvas.width !== side) canvas.width = canvas.height = side;
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(side / BOX_SIDE, side / BOX_SIDE);
  for (const { id, x, y, radius } of circles.interpolatedRows()) {
    const glow = Math.max(0, 1 - (now - (struck.get(id) ?? -Infinity)) / GLOW_MS);
    pen.fillStyle = glow ? `hsl(35 100% ${60 + 35 * glow}%)` : `hsl(${150 + radius * 20} 80% 65%)`;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
  }
});
