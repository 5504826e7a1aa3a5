// What every SDK must do, as docs/clients.md describes it. Each case starts with the rows that
// `furnish` in module/src/lib.rs inserts.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import type { Direction } from "../../tests/web/link.ts";
import type { Player, Row } from "./player.ts";
import type { Stage } from "./stage.ts";

export interface Case {
  name: string;
  /** The cases of a group run at the same time. */
  group?: "lost link" | "crash";
  /** Only for SDKs that predict. */
  predicts?: boolean;
  run(stage: Stage): Promise<void>;
}

export const CASES: Case[] = [];

function it(name: string, run: Case["run"], options: Partial<Case> = {}): void {
  CASES.push({ name, run, ...options });
}

const equal: (actual: unknown, expected: unknown, message?: string) => void = assert.deepEqual;
const ITEMS = ["1,axe,1,5", "2,bow,1,-3", "3,cap,2,5", "4,dart,1,5"];

it("every type and awkward name goes both ways", async (stage) => {
  const player = await stage.join("sample", "class");
  const samples = await player.ask("mirror", { call: -1 });
  const [long, huge] = [0x0102030405060708n, 0x0102030405060708090a0b0c0d0e0f10n];
  const [f32Max, i64, i128] = [3.4028234663852886e38, 2n ** 63n, 2n ** 127n];
  // prettier-ignore
  const expected = [
    [0, false, 0, 0, 0n, 0n, -128, -32768, -(2 ** 31), -i64, -i128, -f32Max, -Number.MAX_VALUE,
      "", "", "00".repeat(16), -i64, -i64],
    [1, false, 0x0102, 0x01020304, long, huge, -1, -0x0102, -0x01020304, -long, -huge,
      Math.fround(0.1), 5e-324, '\ufeffé\0"\\\n世界🦀', "000180ff",
      "0102030405060708090a0b0c0d0e0f10", 1_700_000_000_123_456n, -1n],
    [255, true, 65535, 2 ** 32 - 1, 2n * i64 - 1n, 2n * i128 - 1n, 127, 32767, 2 ** 31 - 1,
      i64 - 1n, i128 - 1n, f32Max, Number.MAX_VALUE, "ab".repeat(10_000), "ff".repeat(300),
      "ff".repeat(16), i64 - 1n, i64 - 1n],
  ];
  equal(
    samples.sort((a, b) => Number(a[0]) - Number(b[0])),
    expected.map((row) => row.map((value) => (typeof value === "bigint" ? `${value}` : value))),
  );
  await player.until("four calls are answered", () => player.all("result").length === 4);
  const outcomes = player.all("result").map(({ outcome, reason }) => reason ?? outcome);
  equal(outcomes, Array(4).fill("committed"));
});

it("indexes find rows, and follow them as they change", async (stage) => {
  const player = await stage.join("item");
  const find = async (index: string, ...key: unknown[]) =>
    (await player.ask("find", { index, key })).map(([id]) => id);
  equal(await player.rows("item"), ITEMS);
  equal([await find("id", 3), await find("id", 9), await find("name", "bow")], [[3], [], [2]]);
  const owned = await find("by_owner_level", 1);
  equal([owned[0], owned.slice(1).sort()], [2, [1, 4]], "a negative level sorts first");
  equal((await find("by_owner_level", 1, 5)).sort(), [1, 4]);

  await stage.sql(
    "UPDATE item SET name = 'bolt', owner = 2, level = 300 WHERE id = 2",
    "UPDATE item SET name = 'bow' WHERE id = 1",
    "DELETE FROM item WHERE id = 4",
  );
  await player.catchUp();
  const named = [await find("name", "axe"), await find("name", "bow"), await find("name", "bolt")];
  equal(named, [[], [1], [2]]);
  equal([await find("by_owner_level", 1), await find("by_owner_level", 2)], [[1], [3, 2]]);
});

it("callbacks see a whole transaction, then its event, then its result", async (stage) => {
  const player = await stage.join("item", "purse", "shout");
  equal((await player.call("buy", 1, 5, "épée")).outcome, "committed");
  equal(player.changes(), ["insert item 5,épée,1,1", "update purse 1,25 > 1,15"]);
  const order = player.reports.map(({ on, seen, row }) => `${seen ?? row ?? on}`);
  equal(order, ["5,20", "5,20", "sold épée", "result"]);

  player.forget();
  const refused = await player.call("buy", 2, 6, "fan");
  equal(refused.outcome, "failed");
  assert.match(refused.reason!, /not enough gold: 5 of 10/);
  await stage.sql("UPDATE purse SET gold = 5 WHERE owner = 2");
  await player.catchUp();
  equal([player.changes(), player.all("event")], [[], []]);
});

it("overlapping subscriptions hold each row once", async (stage) => {
  const player = await stage.join();
  await player.subscribe("mine", { sql: "SELECT * FROM item WHERE owner = 1" });
  await player.subscribe("good", { sql: "SELECT * FROM item WHERE level = 5" });
  equal(
    player.changes(),
    ITEMS.map((row) => `insert item ${row}`),
  );

  // One row changes in both, and one passes from the first to the second.
  player.forget();
  await stage.sql(
    "UPDATE item SET name = 'adze' WHERE id = 1",
    "UPDATE item SET owner = 2, level = 5 WHERE id = 2",
  );
  await player.catchUp();
  equal(player.changes(), [
    "update item 1,axe,1,5 > 1,adze,1,5",
    "update item 2,bow,1,-3 > 2,bow,2,5",
  ]);

  player.forget();
  await player.ask("unsubscribe", { name: "good" });
  await player.catchUp();
  equal(player.changes(), ["delete item 2,bow,2,5", "delete item 3,cap,2,5"]);
  equal(await player.rows("item"), ["1,adze,1,5", "4,dart,1,5"]);
});

it("rows with no key are told apart by value", async (stage) => {
  await stage.sql("INSERT INTO tag VALUES ('new'), ('red')");
  const player = await stage.join("tag");
  await player.subscribe("again", { sql: "SELECT * FROM tag WHERE text <> 'new'" });
  await stage.sql("UPDATE tag SET text = 'blue' WHERE text = 'red'");
  await player.catchUp();
  equal(player.changes(), ["delete tag red", "insert tag blue"]);
  equal(await player.rows("tag"), ["blue", "new"]);
});

it("a SELECT keeps its result, in order, out of the cache", async (stage) => {
  const player = await stage.join();
  const sql = "SELECT name, level FROM item WHERE owner = 1 ORDER BY level DESC, name LIMIT 2";
  await player.subscribe("best", { sql });
  await player.subscribe("counts", {
    sql: "SELECT owner, COUNT(*) FROM item GROUP BY owner ORDER BY owner",
  });
  const results = async () => [
    (await player.ask("result", { name: "best" })).join(" "),
    (await player.ask("result", { name: "counts" })).join(" "),
  ];
  equal(await results(), ["axe,5 dart,5", "1,3 2,1"]);
  await stage.sql("UPDATE item SET owner = 1, level = 9 WHERE id = 3");
  await player.catchUp();
  equal(await results(), ["cap,9 axe,5", "1,4"]);
  equal([await player.rows("item"), player.changes()], [[], []]);

  await player.ask("subscribe", { name: "prying", sql: "SELECT * FROM secret" });
  assert.match((await player.hear("refused", { name: "prying" })).reason!, /secret/);
});

it("a saved identity comes back, and each visit ends once", async (stage) => {
  const identities = [];
  for (let visit = 0; visit < 2; visit++) {
    const player = await stage.knock();
    identities.push((await player.hear("connected")).identity);
    await player.quit();
  }
  equal(identities[1], identities[0]);
  await expectGoodbyes(stage, await stage.join(), [1, 1, 0]);
  equal(await stage.sql("SELECT DISTINCT who FROM visit"), [[identities[0]]]);
});

it("a rejected client stays away, and keeps its token", async (stage) => {
  await stage.sql("INSERT INTO secret VALUES ('closed', 1)");
  const barred = await stage.knock();
  assert.match((await barred.hear("rejected")).reason!, /the gate is closed/);
  await stage.sql("DELETE FROM secret WHERE name = 'closed'");
  assert.notEqual((await barred.call("note", "late")).outcome, "committed");

  writeFileSync(stage.tokenFile, "not-a-token");
  const forger = await stage.knock();
  await forger.hear("rejected");
  // Long enough for three tries, had either client made them.
  await pause(1200);
  equal([barred.all("connected"), forger.all("connected")], [[], []]);
  equal(await stage.sql("SELECT * FROM visit"), []);
  equal(readFileSync(stage.tokenFile, "utf8"), "not-a-token");
});

it("a call under way when the client closes is unknown", async (stage) => {
  const player = await stage.join();
  stage.link.swallow("down");
  const call = await player.start("note", ["parting"]);
  await player.quit();
  equal(await player.outcome(call), "unknown");
});

it("a publish that adds a column changes nothing for the client", async (stage) => {
  const player = await stage.join("item", "purse");
  await stage.publish("next");
  await player.catchUp();
  equal([player.changes(), player.all("disconnected")], [[], []]);
  await player.call("buy", 1, 5, "egg");
  await stage.sql("UPDATE item SET weight = 1", "UPDATE item SET level = 6 WHERE id = 3");
  await player.catchUp();
  equal(player.changes(), [
    "insert item 5,egg,1,1",
    "update item 3,cap,2,5 > 3,cap,2,6",
    "update purse 1,25 > 1,15",
  ]);
});

it("the clock allows for the delay, and never goes back", async (stage) => {
  stage.link.delay(300);
  const player = await stage.join();
  let last = 0;
  // The server shares this machine's clock. A client that ignored the delay would be 300 ms out.
  await player.until("the clock is within 100 ms", async () => {
    const before = Date.now();
    const time = await player.ask<number>("time");
    assert(time >= last, `the clock went from ${last} back to ${time}`);
    last = time;
    return Date.now() - before < 100 && time > before - 100 && time < Date.now() + 100;
  });
});

it("an area's rows move smoothly, and never ahead of the server", async (stage) => {
  const player = await stage.join();
  await player.subscribe("near", { radius: 100 });
  equal([await player.rows("walker"), await player.rows("purse")], [["1,0,0"], ["1,25"]]);

  // The module moves this one in steps of 2, as far as 60.
  await stage.sql("INSERT INTO walker VALUES (100, 0, 0)");
  await player.until("it is in sight", async () => (await player.rows("walker")).length === 2);
  const path: number[] = [];
  await player.until("it comes to rest", async () => {
    const [smooth, cached] = await player.ask<[number, number]>("smooth", { entity: 100 });
    assert(smooth <= cached, `${smooth} is ahead of ${cached}`);
    assert(smooth >= (path.at(-1) ?? 0) - 1e-3, `it went back: ${path} and then ${smooth}`);
    path.push(smooth);
    return smooth === 60;
  });
  assert(
    path.some((x) => x % 2 !== 0),
    `it only jumped: ${path}`,
  );

  await stage.sql("UPDATE walker SET x = 900 WHERE entity = 1");
  await player.hear("delete", { table: "purse", row: [1, 25] });
  equal(await player.rows("walker"), ["100,60,0"]);
});

it(
  "after a link is dropped for 5 s, only the differences are reported",
  async (stage) => {
    const player = await stage.join("item", "purse", "shout");
    await player.subscribe("near", { radius: 100 });
    await player.subscribe("top", { sql: "SELECT name FROM item ORDER BY id DESC LIMIT 1" });
    player.forget();
    stage.link.cut();
    const step = await player.start("walk", [2, 1], true);
    await Promise.all([pause(5000), player.hear("disconnected")]);
    assert.notEqual(await player.outcome(step), "committed");
    equal(await player.outcome(await player.start("walk", [2, 1], true)), "failed");
    const waiting = await player.start("note", ["patient"]);
    await stage.sql(
      "INSERT INTO item VALUES (5, 'egg', 2, 1), (6, 'fleeting', 2, 1)",
      "DELETE FROM item WHERE id IN (2, 6)",
      "UPDATE item SET level = level + 1 WHERE id IN (1, 3)",
      "UPDATE item SET level = 5 WHERE id = 3",
      "UPDATE walker SET y = 4 WHERE entity = 1",
    );
    equal([await player.rows("item"), player.changes()], [ITEMS, []]);

    stage.link.restore();
    equal(await player.outcome(waiting), "committed");
    await player.until("four changes are reported", () => player.changes().length >= 4);
    await player.catchUp();
    equal(player.changes(), [
      "delete item 2,bow,1,-3",
      "insert item 5,egg,2,1",
      "update item 1,axe,1,5 > 1,axe,1,6",
      "update walker 1,0,0 > 1,0,4",
    ]);
    equal(await player.ask("result", { name: "top" }), [["egg"]]);
    // A closing UDP connection goes on sending for a moment, so the unknown step may have got there.
    const [[x]] = (await stage.sql("SELECT x FROM walker WHERE entity = 2")) as [[number]];
    assert(
      x === 500 || (x === 501 && stage.driver.transport !== "websocket"),
      "an input was resent",
    );
    equal(await notes(stage), ["patient"]);
    await expectGoodbyes(stage, player, [1, 0]);
  },
  { group: "lost link" },
);

for (const group of ["lost link", "crash"] as const) {
  for (const lost of ["down", "up"] satisfies Direction[]) {
    const what = lost === "down" ? "answers" : "requests";
    const run = async (stage: Stage) => {
      const player = await stage.join("purse");
      stage.link.swallow(lost);
      const calls = [
        await player.start("note", ["first"]),
        await player.start("note", ["bad second"]),
        await player.start("buy", [1, 5, "egg"]),
        await player.start("note", ["last"]),
      ];
      if (lost === "up") equal(await notes(stage), []);
      else await player.until("the calls have run", async () => (await notes(stage)).length === 2);
      stage.link.cut();
      if (group === "crash") await stage.theatre.crash();
      await player.hear("disconnected");
      equal(player.all("result"), []);
      calls.push(await player.start("note", ["meanwhile"]));
      stage.link.restore();

      const outcomes = await Promise.all(calls.map((call) => player.outcome(call)));
      equal(outcomes, ["committed", "failed", "committed", "committed", "committed"]);
      equal(await notes(stage), ["first", "last", "meanwhile"]);
      equal(player.changes(), ["update purse 1,25 > 1,15"]);
      const bought = player.all("result", { call: calls[2]!.call })[0]!;
      const at = (report: unknown) => player.reports.findIndex((each) => each === report);
      assert(at(player.all("update")[0]) < at(bought), "committed before the cache showed it");
      await expectGoodbyes(stage, player, [1, 0]);
      equal(player.all("result").length, calls.length);
      equal(await stage.sql("SELECT COUNT(DISTINCT who) FROM visit"), [[1]]);
    };
    it(`calls whose ${what} are swallowed run once across a ${group}`, run, { group });
  }
}

it(
  "a predicted move shows in the same frame, and a run of them never jumps back",
  async (stage) => {
    const player = await farFromServer(stage);
    const calls = [];
    let x = 0;
    // Steps that the wire would round, for long enough that results arrive among them.
    for (let step = 0; step < 30; step++) {
      const call = await player.start("walk", [1, 0.3], step % 2 === 1);
      x = Math.fround(x + Math.fround(0.3));
      const shown = xOf(call.walkers);
      assert(Math.abs(shown - x) < 1e-5, `step ${step} shows ${shown}, not ${x}`);
      calls.push(call);
      await pause(20);
    }
    for (const call of calls) equal(await player.outcome(call), "committed");
    await player.catchUp();
    const moves = player.all("update", { table: "walker" });
    equal(
      moves.map(({ old, row }) => (Number(row![1]) - Number(old![1])).toFixed(3)),
      Array(30).fill("0.300"),
      "a correct guess changes nothing",
    );
    equal(player.all("event").length, 30, "a prediction's events are dropped");
  },
  { predicts: true },
);

it(
  "a predicted move that the server refuses rolls back",
  async (stage) => {
    const player = await farFromServer(stage);
    stage.link.swallow("down");
    await stage.sql("UPDATE purse SET gold = 0 WHERE owner = 1");
    const call = await player.start("walk", [1, 3]);
    equal(xOf(call.walkers), 3);
    equal(await player.ask("smooth", { entity: 1 }), [3, 3]);
    stage.link.restore();
    assert.match((await player.hear("result", { call: call.call })).reason!, /too poor to walk/);
    await player.catchUp();
    equal(player.changes(), [
      "update purse 1,25 > 1,0",
      "update walker 1,0,0 > 1,3,0",
      "update walker 1,3,0 > 1,0,0",
    ]);

    // The server alone decides, so a call is sent even if its prediction fails.
    stage.link.swallow("down");
    await stage.sql("UPDATE purse SET gold = 1 WHERE owner = 1");
    const doubted = await player.start("walk", [1, 2]);
    equal(xOf(doubted.walkers), 0);
    stage.link.restore();
    equal(await player.outcome(doubted), "committed");
    await player.hear("update", { row: [1, 2, 0] });
  },
  { predicts: true },
);

it(
  "a predictable reducer that reads a private table waits",
  async (stage) => {
    const player = await farFromServer(stage);
    const call = await player.start("dash", [1]);
    equal(xOf(call.walkers), 0);
    equal(await player.outcome(call), "committed");
    await player.hear("update", { row: [1, 8, 0] });
    equal(player.changes(), ["update walker 1,0,0 > 1,8,0"]);
  },
  { predicts: true },
);

/** A player who holds an area, 150 ms from the server each way. */
async function farFromServer(stage: Stage): Promise<Player> {
  const player = await stage.join("shout");
  await player.subscribe("near", { radius: 100 });
  stage.link.delay(150);
  player.forget();
  return player;
}

function xOf(walkers: Row[]): number {
  return Number(walkers.find(([entity]) => entity === 1)![1]);
}

async function notes(stage: Stage): Promise<unknown[]> {
  return (await stage.sql("SELECT text FROM ledger WHERE text <> '-' ORDER BY position")).flat();
}

/** Checks how often the disconnect hook has run for each connection, most first. */
async function expectGoodbyes(stage: Stage, player: Player, expected: number[]): Promise<void> {
  const counts = await player.until("only one visit is open", async () => {
    const all = (await stage.sql("SELECT goodbyes FROM visit ORDER BY goodbyes DESC")).flat();
    return all.filter((count) => count === 0).length === 1 ? all : undefined;
  });
  equal(counts, expected);
}
