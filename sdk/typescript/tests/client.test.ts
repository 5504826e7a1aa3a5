// The client against a scripted server, for what a real one never does or is hard to make do.

import assert from "node:assert/strict";
import { test } from "node:test";
import { type TableDef, connect } from "worldkeep";
import { until } from "../../../tests/web/server.ts";
import * as awkward from "./generated/awkward.ts";
import { bytes, mock, opened, sized, text } from "./mock.ts";

const SCORE: TableDef = {
  name: "score",
  columns: [
    { name: "id", type: "u8" },
    { name: "points", type: "u8" },
  ],
  indexes: [
    { name: "id", kind: "primary", columns: [0] },
    { name: "points", kind: "ordered", columns: [1] },
  ],
};
const GO = { name: "go", params: [{ name: "n", type: "u16" }] } as const;

test("a malformed message is reported, and the client comes back", async (t) => {
  const { client, errors, say, welcome } = await mock(t);
  client.subscribe({ table: "score" });
  const messages = [
    ["07 00 0a 00 08", /end too soon/],
    ["07 00 09 05 00 00", /row that is not there/],
    ["07 00 09 00 00 02 0901", /column that is not there/],
    [`05 00 ${text("{}")}`, /no tables/],
    ["02 05 01", /not under way/],
  ] as const;
  for (const [message, error] of messages) {
    await welcome(opened(0, SCORE, "01 02"));
    await say(message);
    assert.match(errors.pop()!, error);
    assert.deepEqual(client.table("score").rows(), [{ id: 1, points: 2 }]);
  }
});

test("a program that polls sees changes only then, until it stops polling", async (t) => {
  const { client, send, hears, welcome } = await mock(t);
  client.subscribe({ table: "score" });
  await welcome(opened(0, SCORE));
  let now = performance.now();
  t.mock.method(performance, "now", () => now);
  const seen: string[] = [];
  let where = "between frames";
  client.table("score").onInsert(({ id }) => seen.push(`${id} ${where}`));
  client.poll();
  send(`00 07 00 08 00 ${sized("02 0101")}`);
  await until("it is polled", () => {
    where = "in a frame";
    client.poll();
    where = "between frames";
    return seen.length;
  });
  send(`00 07 00 08 01 ${sized("02 0201")} `);
  send("01 01 00 00");
  now += 600;
  await hears("01 01 00");
  assert.deepEqual(seen, ["1 in a frame", "2 between frames"]);
});

test("a hidden tab whose timers have slept for a minute keeps its link", async (t) => {
  const { client, say, hears, welcome } = await mock(t);
  let now = performance.now();
  t.mock.method(performance, "now", () => now);
  await welcome();
  await hears("00 09 00");
  await say("10 00 0900000000000000");
  now += 60_000;
  await hears("00 09 01");
  assert.equal(client.status, "connected");
  await until("the unanswered ping loses the link", () => client.status === "reconnecting");
});

test("receipts decide each call, and only those that had no effect are sent again", async (t) => {
  const { client, heard, say, cut, hears, welcome } = await mock(t);
  await welcome();
  const calls = [0, 1, 2, 3, 4].map((n) => client.invoke(GO, [n]));
  calls.push(client.invoke(GO, [5], "input"));
  await hears("03 00 02 0500");
  await say("02 00 07");
  cut();
  await hears("0a 01 0177 02746b 0108 01 04 0900000000000000");
  const before = heard.length;
  await welcome("0f 08 04 03020100");
  await hears(`${text(JSON.stringify(GO.params))} 07 00 02 0400`);
  assert.doesNotMatch(heard.slice(before).join(), /070002.*070002/);
  await say("02 00 09");
  const statuses = (await Promise.all(calls)).map((result) => result.status);
  assert.deepEqual(statuses, [
    "committed",
    "unknown",
    "failed",
    "committed",
    "committed",
    "unknown",
  ]);
});

test("calls keep to the window of receipts, and fail at once past their limits", async (t) => {
  const { client, heard, say, hears, welcome } = await mock(t);
  const reason = async (...call: Parameters<typeof client.invoke>) =>
    JSON.stringify(await client.invoke(...call));
  assert.match(await reason(GO, [0], "input"), /failed.*the link is down/);
  assert.match(await reason(GO, [-1]), /failed.*`n` must be u16, not -1/);
  assert.match(
    await reason({ name: "big", params: [{ name: "b", type: "bytes" }] }, [
      new Uint8Array(1 << 19),
    ]),
    /limit is 524288/,
  );
  const calls = Array.from({ length: 4096 }, (_, n) => client.invoke(GO, [n]));
  assert.match(await reason(GO, [0]), /4096 calls are already waiting/);
  await welcome();
  await hears("07 00 02 ff00");
  assert.doesNotMatch(heard.join(), /0700020001/);
  await say("02 00 01");
  await hears("07 00 02 0001");
  client.close();
  const statuses = (await Promise.all(calls)).map((result) => result.status);
  assert.deepEqual(
    [0, 1, 256, 257].map((n) => statuses[n]),
    ["committed", "unknown", "unknown", "failed"],
  );
});

test("generated types follow renames and widening, and name what they cannot read", async (t) => {
  const { client, errors, welcome } = await mock(t, { tables: [SCORE], reducers: [] });
  const [wide, narrow] = [
    client.subscribe({ table: "score" }),
    client.subscribe({ table: "score" }),
  ];
  const refusal = assert.rejects(narrow.ready, /`score.points` is not on the server/);
  const columns = [
    { name: "id", type: "u64" },
    { name: "gold", renamed_from: "points", type: "u16" },
  ] as const;
  const renamed = { ...SCORE, name: "tally", renamed_from: "score", columns };
  await welcome(
    opened(0, renamed, "0100000000000000 0500", "0200000000000000 2c01") +
      opened(1, { name: "score", columns: columns.slice(0, 1) }),
  );
  await refusal;
  assert.deepEqual(client.table("score").by.id!.find(1), { id: 1, points: 5 });
  assert.equal(client.table("score").size, 1);
  assert.match(errors.join(), /`tally.points` is 300, which does not fit u8/);
  assert.deepEqual(wide.rows(), [
    { id: 1n, gold: 5 },
    { id: 2n, gold: 300 },
  ]);
});

test("awkward names and shapes come out as their generated types say", async (t) => {
  const { client, hears, welcome } = await mock<awkward.World>(t, awkward.schema);
  client.subscribe({ table: "wk" });
  const def = JSON.parse(
    JSON.stringify(awkward.schema.tables[0], (key, value) => (key === "as" ? undefined : value)),
  );
  const encoded = "0102030405060708 0100 09 0a0b 03 00 0100 01010700000000000000 010100";
  await welcome(opened(0, def, encoded));
  const [row] = client.tables.wk.rows();
  const rest: Omit<awkward.Wk, "_0"> = {
    this: { tag: "9", value: 9 },
    eval: [10, 11],
    wrapped: [null, { some: null }, { some: 7n }],
    blob: { some: { some: null } },
  };
  assert.deepEqual(row, { _0: row!._0, ...rest });
  assert.deepEqual([row._0.new, row._0.aB, row._0.aB_], [6, 7, 8]);
  assert.equal(client.tables.wk.by.proto.find({ ...row._0 }), row);
  assert.deepEqual(client.tables.wk.by.find.filter(row._0, rest.this), [row]);
  void client.call.then_(row._0, row.this, row.eval, row.wrapped, row.blob);
  await hears(`07 00 ${bytes(encoded).length.toString(16)} ${encoded}`);
});

test("an event that two subscriptions carry is heard once, and a callback that throws stops no other", async (t) => {
  const { client, errors, say, welcome } = await mock(t);
  const noise: TableDef = {
    name: "noise",
    kind: "event",
    columns: [{ name: "level", type: "u8" }],
  };
  const [first] = [
    client.subscribe({ table: "noise" }),
    client.subscribe({ sql: "SELECT * FROM noise" }),
  ];
  const heard: unknown[] = [];
  client.eventTable("noise").on(() => assert.fail("deaf"));
  client.eventTable("noise").on(({ level }) => heard.push(level));
  first.onMissed((count) => heard.push(`missed ${count}`));
  await welcome(opened(0, noise) + opened(1, noise));
  await say("07 00 0b 0101 0b 0101 0c 05 07 01 0b 0101 0b 0102");
  assert.deepEqual(heard, [1, 1, 2, "missed 5"]);
  assert.deepEqual(errors, ["deaf", "deaf", "deaf"]);
});

test("a query or an address that cannot work is refused before it is sent", async (t) => {
  const { client } = await mock(t);
  await assert.rejects(client.subscribe({ sql: " ".repeat(16_384) }).ready, /longer than 16 KiB/);
  await assert.rejects(
    client.subscribe({ sql: "", params: Array(257).fill(0) }).ready,
    /more than 256/,
  );
  await assert.rejects(
    client.subscribe({ area: "a", radius: 1, focus: { entity: 1 } }).ready,
    /no primary key/,
  );
  assert.throws(() => connect({ world: "w" }), /give the server's address/);
  assert.throws(() => connect({ world: "w", url: "file:///w" }), /is not http/);
});

test("an announcement gives the time that is left when the program polls", async (t) => {
  const { client, send, say, arrived, welcome } = await mock(t);
  const heard: [string, number | undefined][] = [];
  const off = client.onAnnouncement(({ text, restartInMs }) => heard.push([text, restartInMs]));
  await welcome();
  let now = performance.now();
  t.mock.method(performance, "now", () => now);
  await say(`12 ${sized(`${text("<b>é")} 00`)} 12 02 00 01`);
  assert.deepEqual(heard.splice(0), [
    ["<b>é", undefined],
    ["", 0],
  ]);

  client.poll();
  send("00 12 03 00 e907 12 02 00 65");
  await arrived();
  now += 400;
  client.poll();
  assert.deepEqual(heard.splice(0), [
    ["", 600],
    ["", 0],
  ]);

  off();
  now += 500;
  await say("12 02 00 00");
  assert.deepEqual(heard, []);
});

test("kinds and fields of a later server are skipped", async (t) => {
  const { client, errors, say, welcome } = await mock(t);
  const heard: string[] = [];
  client.onAnnouncement(({ text }) => heard.push(text));
  client.subscribe({ table: "score" });
  const more = <T>(known: T) => ({ ...known, later: { a: [1] } });
  const table = { ...SCORE, columns: SCORE.columns.map(more), indexes: SCORE.indexes!.map(more) };
  await welcome(`13 00 ${opened(0, more(table))}`);
  await say(`07 00 ff ${sized("11".repeat(300))} 12 06 026869 00 aabb 08 00 03 020102`);
  assert.deepEqual(client.table("score").rows(), [{ id: 1, points: 2 }]);
  assert.deepEqual([heard, errors, client.status], [["hi"], [], "connected"]);
});

test("while the cache catches up, a committed result is held and a failure is not", async (t) => {
  const { client, cut, say, hears, welcome } = await mock(t);
  client.subscribe({ table: "score" });
  await welcome(opened(0, SCORE, "01 02"));
  cut();
  await welcome("0f 00 00");
  const results: string[] = [];
  for (const n of [1, 2]) void client.invoke(GO, [n]).then(({ status }) => results.push(status));
  await hears("07 00 02 0200");
  await say(`02 00 01 03 01 ${text("no")}`);
  assert.deepEqual(results, ["failed"]);
  await say(opened(0, SCORE, "01 03"));
  assert.deepEqual(results, ["failed", "committed"]);
});
