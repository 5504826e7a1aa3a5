// The time slider. Its right end is the present, and its scale stands still while it is in the past.

import type { Span } from "../api.js";
import { button, h, messageOf, select, setText } from "../dom.js";
import { dateTime } from "../format.js";
import { repeat } from "../tasks.js";
import type { World } from "../world.js";

const STEPS = 1000;
const PLAY_STEP_MS = 100;
const PERIODS = [
  ["60", "Last minute"],
  ["900", "Last 15 min"],
  ["3600", "Last hour"],
  ["86400", "Last day"],
  ["Infinity", "All that is kept"],
] as const;

/** `travel` is given a moment as the server reads it, or nothing for the present. */
export function timeline({ api }: World, travel: (at?: string) => void, signal: AbortSignal) {
  /** In milliseconds, on the world's clock. */
  let [kept, end, moment] = [0, 0, undefined as number | undefined];
  let [latest, playing] = [0, 0];
  const start = () => Math.max(kept, end - Number(period.value) * 1000);
  const [from, label] = [h("time", "faint"), h("time", { ariaLabel: "Moment" })];
  const slider = h("input", { type: "range", max: `${STEPS}`, ariaLabel: "Time", disabled: true });
  const period = select("Period", [...PERIODS], () => {
    end = latest;
    go(moment && Math.max(moment, start()));
  });
  const speeds = [1, 4, 16, 64].map((times) => [`${times}`, `${times}×`] as const);
  const speed = select("Speed", speeds, () => {});
  const play = button("Play", () => (playing ? pause() : resume()));
  const live = button("Live", () => go(undefined), "live");

  function draw(): void {
    const part = moment === undefined ? 1 : (moment - start()) / (end - start() || 1);
    slider.value = `${part * STEPS}`;
    slider.style.setProperty("--part", `${part * 100}%`);
    setText(from, end ? dateTime(start() * 1000).slice(5, 19) : "");
    setText(label, moment === undefined ? "Now" : dateTime(moment * 1000).slice(5, 21));
    setText(play, playing ? "Pause" : "Play");
    live.ariaPressed = `${moment === undefined}`;
  }

  function pause(): void {
    clearInterval(playing);
    playing = 0;
    draw();
  }

  function go(to: number | undefined): void {
    if (to === undefined) pause();
    const hasMoved = to !== moment;
    moment = to;
    end = to === undefined ? latest : Math.max(end, to);
    draw();
    if (hasMoved) travel(to === undefined ? undefined : new Date(to).toISOString());
  }

  function resume(): void {
    if (!end) return;
    let before = performance.now();
    playing = window.setInterval(() => {
      const next = moment! + (performance.now() - before) * Number(speed.value);
      before = performance.now();
      go(next < latest ? next : undefined);
    }, PLAY_STEP_MS);
    go(moment ?? start());
  }

  slider.oninput = () => {
    const part = slider.valueAsNumber / STEPS;
    pause();
    go(part === 1 ? undefined : start() + part * (end - start()));
  };
  const report = (error?: unknown) => {
    slider.disabled = play.disabled = error !== undefined;
    if (error !== undefined) setText(from, messageOf(error));
  };
  repeat(signal, 1000, report, async () => {
    const span = await api.get<Span>("/span", signal);
    [kept, latest] = [Math.ceil(span.from.time / 1000), Math.floor(span.to.time / 1000)];
    if (moment === undefined) end = latest;
    draw();
  });
  signal.addEventListener("abort", pause);
  period.value = "900";
  draw();
  return h("div", "bar timeline", play, speed, period, from, slider, label, live);
}
