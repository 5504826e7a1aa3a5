// What the server's operator tells the players, and the countdown to a restart.

import { world } from "../game.js";

const SHOWN_MS = 20_000;
/** A restart that is this late is not coming. */
const OVERDUE_S = 60;

export function showBanner(): void {
  const broadcast = document.getElementById("broadcast")!;
  const restart = document.getElementById("restart")!;
  let [fading, ticking] = [0, 0];

  const endCountdown = (): void => {
    clearInterval(ticking);
    restart.textContent = "";
  };
  const showTimeUntil = (moment: number): void => {
    const left = Math.ceil((moment - performance.now()) / 1000);
    const clock = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
    restart.textContent = left > 0 ? `Restart in ${clock}` : "Restarting…";
    if (left < -OVERDUE_S) endCountdown();
  };

  world.onAnnouncement(({ text, restartInMs }) => {
    broadcast.textContent = text;
    clearTimeout(fading);
    fading = window.setTimeout(() => (broadcast.textContent = ""), SHOWN_MS);
    endCountdown();
    if (restartInMs === undefined) return;
    const moment = performance.now() + restartInMs;
    showTimeUntil(moment);
    ticking = window.setInterval(showTimeUntil, 200, moment);
  });
  world.onStatus((status) => {
    if (status === "reconnecting" || !restart.textContent) return;
    endCountdown();
    broadcast.textContent = "";
  });
}
