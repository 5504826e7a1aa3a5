// Frontier's page: it joins, and then polls, plays and draws on each frame.

import { listenToKeys, play, start } from "./controls.js";
import { attempt, call, loaded, myEntity, world } from "./game.js";
import { middleOf } from "./land.js";
import { canvas, draw, pointAt } from "./scene.js";
import { showBanner } from "./ui/banner.js";
import { showDialogs } from "./ui/dialogs.js";
import { refreshPanels } from "./ui/dom.js";
import { showHud } from "./ui/hud.js";
import { showNews } from "./ui/news.js";
import { errandAt, showTools } from "./ui/tools.js";

const link = document.getElementById("link")!;
const hud = document.getElementById("hud")!;
const join = document.querySelector<HTMLFormElement>("#join")!;
const name = join.querySelector("input")!;

world.onStatus((status, reason) => {
  if (status === "connected") link.textContent = "";
  else link.textContent = `${status === "rejected" ? "Turned away" : "Reconnecting"}: ${reason}`;
});

showBanner();

join.onsubmit = (event) => {
  event.preventDefault();
  void attempt(call.join(name.value));
};

let pointer: PointerEvent | undefined;
canvas.onpointermove = (event) => (pointer = event);
canvas.onpointerleave = () => (pointer = undefined);
canvas.onpointerdown = ({ clientX, clientY }) => {
  const point = pointAt(clientX, clientY);
  start(errandAt(point) ?? { label: "", place: () => middleOf(point), range: 0.1 });
};

let lastFrame = 0;
function frame(now: number): void {
  requestAnimationFrame(frame);
  world.poll();
  play((now - lastFrame) / 1000);
  lastFrame = now;

  const hovered = pointer && errandAt(pointAt(pointer.clientX, pointer.clientY));
  canvas.style.cursor = hovered ? "pointer" : "";
  draw(hovered);
  refreshPanels();
  const hasJoined = myEntity() !== 0;
  const isAsked = join.hidden && !hasJoined;
  [hud.hidden, join.hidden] = [!hasJoined, hasJoined];
  if (isAsked) name.focus();
}

loaded.then(
  () => {
    for (const begin of [listenToKeys, showHud, showTools, showDialogs, showNews]) begin();
    requestAnimationFrame(frame);
  },
  (error: Error) => (link.textContent = `Cannot play: ${error.message}`),
);

// For trying things in the browser's console.
Object.assign(window, { world });
