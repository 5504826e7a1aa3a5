// The rows on the map, each gliding to its newest place.
//
// News of a row may come on every tick, every eighth or once a second, so each glide lasts about as
// long as that row last had to wait.

import type { Placed } from "./layer.js";

export interface Dot extends Placed {
  /** Where it is drawn. */
  shownX: number;
  shownY: number;
  /** Picks its colour. */
  hash: number;
  heardAt: number;
  glideMs: number;
  arrivesAt: number;
  round: number;
}

const GLIDE_MS = { first: 400, least: 50, most: 2000 };
/** A glide runs a little long, so that late news does not make it stop. */
const SLACK = 1.2;

function hashOf(text: string): number {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (hash * 31 + text.charCodeAt(at)) >>> 0;
  return hash;
}

export class Crowd {
  readonly dots = new Map<string, Dot>();
  private round = 0;
  private shownAt = 0;

  /** Takes all the rows that there now are. `glideMs` overrides the pace of their moves. */
  update(rows: Placed[], now: number, glideMs?: number): void {
    const round = ++this.round;
    this.advance(now);
    for (const row of rows) {
      if (!Number.isFinite(row.x + row.y)) continue;
      const dot = this.dots.get(row.id);
      if (!dot) {
        const { id, key, x, y, radius } = row;
        this.dots.set(id, {
          id,
          key,
          x,
          y,
          radius,
          shownX: x,
          shownY: y,
          hash: hashOf(id),
          heardAt: now,
          glideMs: GLIDE_MS.first,
          arrivesAt: now,
          round,
        });
        continue;
      }
      dot.round = round;
      dot.radius = row.radius;
      if (dot.x === row.x && dot.y === row.y) continue;
      const waited = now - dot.heardAt;
      if (waited < GLIDE_MS.most) {
        dot.glideMs = Math.max(waited, (dot.glideMs + waited) / 2, GLIDE_MS.least);
      }
      dot.x = row.x;
      dot.y = row.y;
      dot.heardAt = now;
      dot.arrivesAt = now + (glideMs ?? dot.glideMs * SLACK);
    }
    for (const dot of this.dots.values()) if (dot.round !== round) this.dots.delete(dot.id);
  }

  /** Moves every dot on to `now`. False if none has anywhere to go. */
  advance(now: number): boolean {
    const before = this.shownAt;
    const passed = Math.max(0, now - before);
    let isMoving = false;
    this.shownAt += passed;
    for (const dot of this.dots.values()) {
      if (dot.shownX === dot.x && dot.shownY === dot.y) continue;
      isMoving = true;
      const part = dot.arrivesAt <= this.shownAt ? 1 : passed / (dot.arrivesAt - before);
      dot.shownX = part === 1 ? dot.x : dot.shownX + (dot.x - dot.shownX) * part;
      dot.shownY = part === 1 ? dot.y : dot.shownY + (dot.y - dot.shownY) * part;
    }
    return isMoving;
  }

  /** The dot whose edge is nearest to a point, if that is within `reach`. */
  nearest(x: number, y: number, reach: number): Dot | undefined {
    let best: Dot | undefined;
    for (const dot of this.dots.values()) {
      const distance = Math.hypot(dot.shownX - x, dot.shownY - y) - dot.radius;
      if (distance < reach) [best, reach] = [dot, distance];
    }
    return best;
  }
}
