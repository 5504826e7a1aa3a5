// Steering the map with a mouse, fingers or keys.

import type { Camera } from "./camera.js";

/** A press that travels less than this many pixels is a click. */
const CLICK_PX = 4;
const KEY_PAN_PX = 80;

export function steer(
  canvas: HTMLCanvasElement,
  camera: Camera,
  on: { moved(): void; clicked(left: number, top: number): void },
): void {
  const pointers = new Map<number, [number, number]>();
  let travelled = 0;

  canvas.onpointerdown = ({ pointerId, offsetX, offsetY, button }) => {
    if (button !== 0) return;
    canvas.setPointerCapture(pointerId);
    travelled = pointers.size ? Infinity : 0;
    pointers.set(pointerId, [offsetX, offsetY]);
  };
  canvas.onpointermove = ({ pointerId, offsetX: x, offsetY: y }) => {
    const from = pointers.get(pointerId);
    if (!from) return;
    travelled = Math.max(travelled, Math.hypot(x - from[0], y - from[1]));
    if (travelled < CLICK_PX) return;
    pointers.set(pointerId, [x, y]);
    const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
    if (other) {
      const gap = ([left, top]: [number, number]) =>
        Math.hypot(left - other[0], top - other[1]) + 1;
      camera.zoom(gap([x, y]) / gap(from), ...other);
    } else {
      camera.pan(x - from[0], y - from[1]);
    }
    on.moved();
  };
  canvas.onpointerup = canvas.onpointercancel = ({ type, pointerId, offsetX, offsetY }) => {
    const isClick = pointers.delete(pointerId) && type === "pointerup" && travelled < CLICK_PX;
    if (isClick) on.clicked(offsetX, offsetY);
  };
  const wheel = (event: WheelEvent) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    camera.zoom(2 ** (-pixels / 400), event.offsetX, event.offsetY);
    on.moved();
  };
  canvas.addEventListener("wheel", wheel, { passive: false });

  const keys = new Map([
    ["ArrowLeft", () => camera.pan(KEY_PAN_PX, 0)],
    ["ArrowRight", () => camera.pan(-KEY_PAN_PX, 0)],
    ["ArrowUp", () => camera.pan(0, KEY_PAN_PX)],
    ["ArrowDown", () => camera.pan(0, -KEY_PAN_PX)],
    ["+", () => camera.zoom(1.5)],
    ["=", () => camera.zoom(1.5)],
    ["-", () => camera.zoom(1 / 1.5)],
  ]);
  canvas.onkeydown = (event) => {
    const act = keys.get(event.key);
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
    on.moved();
  };
}
