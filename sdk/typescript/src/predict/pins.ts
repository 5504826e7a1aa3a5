// Exact subscriptions to single rows that predictions have changed.
//
// An area's copy of such a row is rounded, and does not arrive with the result of the call.

import type { Parameter, Query } from "../api.js";
import type { Key } from "../cache/keys.js";
import type { Leaves } from "../cache/layout.js";
import { PINS_MAX, PIN_MS } from "../limits.js";
import type { Interest, Subscriptions } from "../subscriptions.js";
import type { Sight } from "./sight.js";

export class Pins {
  private readonly held = new Map<string, { interest: Interest; until: number }>();

  constructor(private readonly subscriptions: Subscriptions) {}

  /** Holds a row for a while longer. It gives nothing if the row cannot be held. */
  hold(sight: Sight, key: Key, row: Leaves): Interest | undefined {
    const name = `${sight.def.name} ${key}`;
    let pin = this.held.get(name);
    if (!pin) {
      const query = this.held.size < PINS_MAX && selectOne(sight, row);
      if (!query) return undefined;
      this.held.set(name, (pin = { interest: this.subscriptions.add(query, true), until: 0 }));
    }
    // One that was refused is tried again once it has expired.
    if (pin.interest.state === "ended") return undefined;
    pin.until = performance.now() + PIN_MS;
    return pin.interest;
  }

  expire(now: number, isNeeded: (interest: Interest) => boolean): void {
    for (const [name, { interest, until }] of this.held) {
      if (now < until || isNeeded(interest)) continue;
      if (interest.state !== "ended") interest.end();
      this.held.delete(name);
    }
  }
}

/** Names hold only letters, digits and `_`, and values go as parameters. */
function selectOne({ def, layout }: Sight, row: Leaves): Query | undefined {
  const leaves = layout.keyLeaves.map((at) => layout.leaves[at]!);
  if (!layout.hasPrimaryKey || leaves.some((leaf) => typeof leaf.type !== "string"))
    return undefined;
  const terms = leaves.map(({ path }, at) => `t."${path.replaceAll(".", '"."')}" = $${at + 1}`);
  const params = layout.keyLeaves.map((at) => row[at] as Parameter);
  return { sql: `SELECT * FROM "${def.name}" t WHERE ${terms.join(" AND ")}`, params };
}
