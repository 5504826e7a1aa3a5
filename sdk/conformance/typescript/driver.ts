// Drives the TypeScript client through the conformance scenario. ../README.md says how it talks.

import { createInterface } from "node:readline";
import { type Called, type Client, type Subscription, type Table, fileTokenStore } from "worldkeep";
import { type World, connect } from "./world.js";

interface Command {
  do: string;
  address: string;
  world: string;
  tokenFile: string;
  wasm: string;
  name: string;
  table?: World["names"];
  sql?: string;
  radius?: number;
  call: number;
  reducer: "buy" | "note" | "walk" | "dash";
  args: [never, never, never];
  input: boolean;
  index: "id" | "name" | "by_owner_level";
  key: [never, never];
  entity: number;
}

let client: Client<World>;
let frames: NodeJS.Timeout | undefined;
const subscriptions = new Map<string, Subscription>();

const say = (line: object) => console.log(JSON.stringify(line));
const columns = (row: object) => Object.values(row);

function watched(): Map<string | undefined, Table<object, unknown>> {
  const { item, purse, tag, walker } = client.tables;
  return new Map(Object.entries({ item, purse, tag, walker }));
}

async function start({ address, world, tokenFile, wasm }: Command) {
  client = connect({ url: address, world, tokenStore: fileTokenStore(tokenFile) });
  client.onStatus((status, reason) => {
    if (status === "connected") say({ on: "connected", identity: client.identity });
    else if (status === "rejected") say({ on: "rejected", reason });
    else if (status !== "closed") say({ on: "disconnected" });
  });
  client.onAnnouncement(({ text, restartInMs = null }) =>
    say({ on: "announced", text, restartInMs }),
  );
  const { item, purse } = client.tables;
  const seen = () => [item.size, purse.rows().reduce((sum, { gold }) => sum + gold, 0)];
  for (const [table, rows] of watched()) {
    const report = (on: string) => (row: object, old?: object) =>
      say({ on, table, row: columns(row), old: old && columns(old), seen: seen() });
    rows.onInsert(report("insert"));
    rows.onUpdate(report("update"));
    rows.onDelete(report("delete"));
  }
  client.events.shout.on(({ text }) => say({ on: "event", row: [text] }));
  frames = setInterval(() => client.poll(), 10);
  await client.predict(wasm);
}

function subscribe({ name, table, sql, radius }: Command) {
  const area = {
    area: "walker",
    components: ["purse"],
    focus: { x: 0, y: 0 },
    radius: radius!,
  } as const;
  const subscription = client.subscribe(table ? { table } : sql ? { sql } : area);
  subscriptions.set(name, subscription);
  subscription.ready.then(
    () => say({ on: "ready", name }),
    () => {},
  );
  subscription.onRefused((reason) => say({ on: "refused", name, reason }));
}

async function follow(call: number, called: Called) {
  const result = await called;
  say({
    on: "result",
    call,
    outcome: result.status,
    ...(result.status === "failed" && { reason: result.reason }),
  });
}

function mirror({ call }: Command) {
  const samples = client.tables.sample.rows();
  for (const row of samples) {
    void follow(
      call,
      client.call.checkSample(...(columns(row) as Parameters<World["reducers"]["checkSample"]>)),
    );
  }
  for (const row of client.tables.class)
    void follow(call, client.call.new(row.class, row.type, row.object));
  const plain = (value: unknown) =>
    value instanceof Uint8Array
      ? Buffer.from(value).toString("hex")
      : typeof value === "bigint"
        ? String(value)
        : value;
  return samples.map((row) =>
    columns(row)
      .slice(0, Object.keys(row).indexOf("span") + 1)
      .map(plain),
  );
}

function find({ index, key }: Command) {
  const { by } = client.tables.item;
  if (index === "by_owner_level") return by.byOwnerLevel.filter(...key).map(columns);
  const row = by[index].find(key[0]);
  return row ? [columns(row)] : [];
}

function obey(command: Command): unknown {
  switch (command.do) {
    case "connect":
      return start(command);
    case "subscribe":
      return subscribe(command);
    case "unsubscribe":
      return subscriptions.get(command.name)!.unsubscribe();
    case "call": {
      const reducer: (...args: Command["args"]) => Called = (
        command.input ? client.input : client.call
      )[command.reducer];
      void follow(command.call, reducer(...command.args));
      return client.tables.walker.rows().map(columns);
    }
    case "rows":
      return watched().get(command.table)!.rows().map(columns);
    case "find":
      return find(command);
    case "result":
      return subscriptions
        .get(command.name)!
        .values()
        .map((row) => row.map((it) => (typeof it === "bigint" ? Number(it) : it)));
    case "time":
      return Number(client.serverTime()) / 1000;
    case "smooth": {
      const row = client.tables.walker.by.entity.find(command.entity)!;
      return [client.tables.walker.interpolated(row).x, row.x];
    }
    case "mirror":
      return mirror(command);
  }
  throw new Error(`there is no command \`${command.do}\``);
}

for await (const line of createInterface(process.stdin)) {
  say({ reply: (await obey(JSON.parse(line))) ?? null });
}
clearInterval(frames);
if (frames) client!.close();
