// Who is in a world, and what an operator does about them.

import { h } from "../dom.js";
import type { View } from "../world.js";
import { audit } from "./audit.js";
import { bans } from "./bans.js";
import { broadcast } from "./broadcast.js";
import { online } from "./online.js";

export const players: View = (world, signal) => {
  if (world.user.role === "read-only") {
    const note = "A read-only token cannot broadcast, kick or ban, or read the audit log.";
    return h("div", "page players", online(world, signal), h("p", "faint", note));
  }
  const cards = [broadcast, online, bans, audit].map((view) => view(world, signal));
  return h("div", "page players", ...cards);
};
