// The cases in which the server's operator speaks to the players, or sends one away.

import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import type { Case } from "./scenario.ts";

const AWKWARD = '\ufeff <b>é</b> &amp; "\\ %s ${x}\n\t世界🦀 שלום ';
const LONGEST = "€".repeat(1365) + "!";

export const OPERATOR_CASES: Case[] = [
  {
    name: "broadcasts arrive unchanged and in order, and a restart notice has its time",
    async run(stage) {
      const player = await stage.join();
      const started = performance.now();
      await stage.operate("broadcast", { text: AWKWARD });
      await stage.operate("broadcast", { text: LONGEST });
      await stage.operate("broadcast", { text: "soon", restart_in_s: 300 });
      const late = await (await stage.knock()).hear("announced", { text: "soon" });
      assert(late.restartInMs! > 0 && late.restartInMs! < 300_000, "a newcomer gets the time left");
      await stage.operate("broadcast", { text: "now", restart_in_s: 0 });
      await player.hear("announced", { text: "now" });
      const least = 300_000 - (performance.now() - started);
      const heard = player.all("announced");
      assert.deepEqual(
        heard.map(({ text }) => text),
        [AWKWARD, LONGEST, "soon", "now"],
      );
      const [first, second, soon, now] = heard.map(({ restartInMs }) => restartInMs);
      assert.deepEqual([first, second, now], [null, null, 0]);
      assert(soon! >= least && soon! <= 300_000, `the restart is in ${soon} ms`);
      await player.catchUp();
      assert.deepEqual(player.all("disconnected"), [], "a notice restarts nothing");
    },
  },
  {
    name: "a kicked client gives the reason and stays away, and its player may come back",
    async run(stage) {
      const player = await stage.knock();
      const { identity } = await player.hear("connected");
      await player.catchUp();
      player.forget();
      await stage.operate("kick", { target: identity, reason: "mind the <gäp>" });
      assert.match((await player.hear("rejected")).reason!, /mind the <gäp>/);
      assert.equal((await player.call("note", "late")).outcome, "failed");
      // Long enough for three tries, had it made them.
      await pause(1200);
      assert.deepEqual([player.all("connected"), player.all("disconnected")], [[], []]);
      assert.deepEqual(await stage.sql("SELECT count(*) FROM visit"), [[1]]);
      await (await stage.knock()).hear("connected", { identity });
    },
  },
];
