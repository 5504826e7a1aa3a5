// What every view is given.

import type { WorldApi } from "./api.js";
import type { Link } from "./link.js";
import type { Schema } from "./schema.js";

export interface User {
  identity: string;
  role: "owner" | "admin" | "read-only";
}

export interface World {
  api: WorldApi;
  link: Link;
  schema: Schema;
  user: User;
}

/** Makes a view, whose work goes on until `signal` ends it. */
export type View = (world: World, signal: AbortSignal) => HTMLElement;
