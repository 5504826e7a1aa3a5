// What is predicted and what waits, against a real server that has the last word.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type TestContext, after, test } from "node:test";
import type { Query } from "worldkeep";
import { Link } from "../../../tests/web/link.ts";
import { until } from "../../../tests/web/server.ts";
import { type Deed, type World, connect } from "./generated/deeds.js";
import { startDeeds } from "./stage.ts";

const { server, wasm, sql, publish } = await startDeeds();
after(() => server.dispose());

const AREA = { area: "body", components: ["hat"], focus: { entity: 1 }, radius: 20 } as const;
let worlds = 0;

async function join(t: TestContext, ...queries: Query<World["names"]>[]) {
  const world = `world-${worlds++}`;
  await publish(world);
  const link = await Link.open("tcp", server.addresses.http);
  const client = connect({ url: link.address, world });
  t.after(() => {
    client.close();
    link.close();
  });
  await Promise.all([client.predict(wasm), ...queries.map((it) => client.subscribe(it).ready)]);
  const found = () => client.tables.hat.by.id.find(1)!.size;
  /** Does a deed, and gives what it found at once. The server must then find the same. */
  const guess = async (deed: Deed) => {
    await sql(world, "UPDATE hat SET size = 77");
    await until("the hat is reset", () => found() === 77);
    const result = client.call.act(deed);
    const early = found();
    assert.equal((await result).status, deed.tag === "Refuse" ? "failed" : "committed");
    if (early === 77) return "waits";
    assert.equal(found(), early, `the server disagrees about ${deed.tag}`);
    return early;
  };
  return { client, link, world, guess };
}

test("whole tables prove every answer", async (t) => {
  const { client, guess } = await join(
    t,
    { table: "hat" },
    { sql: "select * from item" },
    { table: "body" },
  );
  let noises = 0;
  client.events.noise.on(() => noises++);
  const cases: [Deed, number][] = [
    [{ tag: "FindItem", value: 9 }, -1],
    [{ tag: "CountItems" }, 3],
    [{ tag: "Heaviest", value: 1 }, 9],
    [{ tag: "Look", value: 1000 }, 2],
    [{ tag: "AddItem", value: [7, "dart"] }, 1],
    [{ tag: "AddItem", value: [8, "dart"] }, -1],
    [{ tag: "Rename", value: [1, "bow"] }, -1],
    [{ tag: "Rename", value: [1, "x".repeat(20_000)] }, 1],
    [{ tag: "Heaviest", value: 1 }, 9],
    [{ tag: "Clear", value: 1 }, 2],
  ];
  for (const [deed, found] of cases) assert.equal(await guess(deed), found, deed.tag);
  assert.equal(noises, 0);
});

test("a call waits for what no subscription could prove", async (t) => {
  const tables = (["hat", "item", "body", "letter"] as const).map((table) => ({ table }));
  const { guess } = await join(t, ...tables);
  const tags = ["FindSecret", "Roll", "Sweep", "SetTimer", "CancelTimer", "Refuse"] as const;
  const deeds: Deed[] = [
    ...tags.map((tag) => ({ tag })),
    { tag: "AddItem", value: [0, "drawn"] },
    { tag: "FindLetter", value: 2 },
  ];
  for (const deed of deeds) assert.equal(await guess(deed), "waits", deed.tag);
  assert.equal(await guess({ tag: "FindLetter", value: 1 }), 1);
});

test("part of a table proves only its rows, and an area its circles and components", async (t) => {
  const { guess } = await join(t, AREA, { sql: "SELECT * FROM item WHERE kind = 1" });
  const cases: [Deed, number | "waits"][] = [
    [{ tag: "FindItem", value: 1 }, 1],
    [{ tag: "FindItem", value: 3 }, "waits"],
    [{ tag: "CountItems" }, "waits"],
    [{ tag: "Heaviest", value: 1 }, "waits"],
    [{ tag: "AddItem", value: [7, "dart"] }, "waits"],
    [{ tag: "Rename", value: [1, "cap"] }, "waits"],
    [{ tag: "Look", value: 17 }, 2],
    [{ tag: "Look", value: 18 }, "waits"],
    [{ tag: "FindHat", value: 2 }, -1],
    [{ tag: "FindHat", value: 3 }, "waits"],
  ];
  for (const [deed, found] of cases) assert.equal(await guess(deed), found, JSON.stringify(deed));
});

test("a module whose columns are not the world's waits, and a file that is none is refused", async (t) => {
  const { client, guess } = await join(t, { table: "hat" }, { table: "item" });
  await client.predict(
    Buffer.from(readFileSync(wasm, "latin1").replaceAll("weight", "height"), "latin1"),
  );
  assert.equal(await guess({ tag: "CountItems" }), "waits");
  assert.equal(await guess({ tag: "FindHat", value: 1 }), 1);
  await assert.rejects(
    client.predict(Buffer.from("0061736d01000000", "hex")),
    /not a Worldkeep module/,
  );
});

test("moves made across a lost link never jump back or count twice", async (t) => {
  const { client, link, world } = await join(t, AREA);
  const places: number[] = [];
  client.tables.body.onUpdate(({ x }) => places.push(x));
  const walk = () => client.call.act({ tag: "Walk", value: 1 });
  link.swallow("down");
  const calls = [walk(), walk()];
  await until(
    "the server has both",
    async () => (await server.sql(world, "SELECT x FROM body WHERE id = 1"))[0]![0] === 2,
  );
  link.cut();
  await until("the link is lost", () => client.status === "reconnecting");
  calls.push(walk());
  link.restore();
  for (const result of await Promise.all(calls)) assert.equal(result.status, "committed");
  assert.deepEqual(places, [1, 2, 3]);
});

test("a failure that a lost link has delayed is held until its guess has left the cache", async (t) => {
  const { client, link, world } = await join(t, AREA, { table: "item" });
  const size = () => client.tables.hat.by.id.find(1)!.size;
  const act = (deed: Deed) => client.call.act(deed).then(({ status }) => [status, size()]);
  link.swallow("down");
  await sql(world, "DELETE FROM item WHERE kind = 2");
  const calls = [act({ tag: "Heaviest", value: 2 }), act({ tag: "Walk", value: 1 })];
  assert.equal(size(), -4);
  await until(
    "the server has both",
    async () => (await server.sql(world, "SELECT x FROM body WHERE id = 1"))[0]![0] === 1,
  );
  link.cut();
  await until("the link is lost", () => client.status === "reconnecting");
  assert.equal(size(), -4);
  link.restore();
  assert.deepEqual(await Promise.all(calls), [
    ["failed", 0],
    ["committed", 0],
  ]);
});

test("calls go ahead during a slow download of the module, and later ones are predicted", async (t) => {
  const world = `world-${worlds++}`;
  await publish(world);
  const files = createServer().listen(0, "127.0.0.1");
  await once(files, "listening");
  const client = connect({ url: server.addresses.http, world });
  t.after(() => {
    client.close();
    files.close().closeAllConnections();
  });
  const loaded = client.predict(`http://127.0.0.1:${(files.address() as AddressInfo).port}/`);
  const [[, response], file] = [await once(files, "request"), readFileSync(wasm)];
  response.write(file.subarray(0, 1000));
  await client.subscribe(AREA).ready;
  const x = () => client.tables.body.by.id.find(1)!.x;
  const walk = () => client.call.act({ tag: "Walk", value: 1 });

  const early = walk();
  assert.equal(x(), 0);
  assert.equal((await early).status, "committed");
  await until("the server's move shows", () => x() === 1);
  response.end(file.subarray(1000));
  await loaded;
  const late = walk();
  assert.equal(x(), 2);
  assert.equal((await late).status, "committed");
});

test("the exact subscription to a predicted row ends after 10 s", async (t) => {
  const { client } = await join(t, { ...AREA, focus: { x: 0, y: 0 } });
  await client.call.act({ tag: "Walk", value: 300.01 });
  assert.equal(client.tables.body.by.id.find(1)!.x, Math.fround(300.01));
  const now = performance.now.bind(performance);
  t.mock.method(performance, "now", () => now() + 10_000);
  await until("the row has left with its area", () => !client.tables.body.by.id.find(1));
});
