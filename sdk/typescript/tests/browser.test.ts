// The bundle in Chromium, through a link with 150 ms delay each way.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { after, test } from "node:test";
import { transformSync } from "esbuild";
import type { Called, Client } from "worldkeep";
import { launchBrowser, openPage } from "../../../tests/web/browser.ts";
import { Link } from "../../../tests/web/link.ts";
import { ROOT, Server, buildModule } from "../../../tests/web/server.ts";
import type { World } from "../../conformance/typescript/world.ts";

declare const client: Client<World>;
declare const move: Called;
/** Waits for the next frame, polls, and gives where the player is drawn. */
declare function frame(): Promise<number>;

const [module, wasm] = [
  await buildModule("conformance"),
  await buildModule("conformance", "--client"),
];
const server = await Server.start();
await server.command("publish", "field", module);
const link = await Link.open("tcp", server.addresses.http);
link.delay(150);

const PAGE = `<!doctype html><link rel="icon" href="data:,">
<script type="importmap">{ "imports": { "worldkeep": "/worldkeep.js" } }</script>
<script type="module">
import { browserTokenStore } from "worldkeep";
import { connect } from "/world.js";
const client = connect({ url: "${link.address}", world: "field", tokenStore: browserTokenStore() });
const area = client.subscribe({ area: "walker", components: ["purse"], focus: { entity: 1 }, radius: 100 });
await Promise.all([area.ready, client.predict("/field.wasm")]);
window.frame = async () => {
  await new Promise(requestAnimationFrame);
  client.poll();
  return client.tables.walker.interpolated(client.tables.walker.by.entity.find(1)).x;
};
window.client = client;
</script>`;
const generated = readFileSync(join(ROOT, "sdk/conformance/typescript/world.ts"));
const FILES = new Map<string, string | Buffer>([
  ["/worldkeep.js", readFileSync(join(ROOT, "sdk/typescript/bundle/worldkeep.js"))],
  ["/world.js", transformSync(generated, { loader: "ts" }).code],
  ["/field.wasm", readFileSync(wasm)],
]);
const site = createServer(({ url }, response) => {
  const file = FILES.get(url!);
  response.setHeader("content-type", file ? "text/javascript" : "text/html");
  response.setHeader(
    "content-security-policy",
    "script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval'",
  );
  response.end(file ?? PAGE);
});
await once(site.listen(0, "127.0.0.1"), "listening");
const browser = await launchBrowser();
const { page, errors } = await openPage(
  browser,
  `http://127.0.0.1:${(site.address() as AddressInfo).port}/`,
);
const loaded = () => page.waitForFunction(() => "client" in window, null, { timeout: 60_000 });
await loaded();

after(async () => {
  await browser.close();
  site.close();
  link.close();
  await server.dispose();
  assert.deepEqual(errors, []);
});

test("each of a run of moves shows in its own frame, and none jumps back", async () => {
  const { drawn, afterwards, statuses, roundTripMs } = await page.evaluate(async () => {
    const { walker } = client.tables;
    const [drawn, afterwards, calls] = [[] as number[][], new Set<number>(), [] as Called[]];
    for (let step = 0; step < 60; step++) {
      const before = await frame();
      calls.push(client.input.walk(1, 0.3));
      drawn.push([before, walker.interpolated(walker.by.entity.find(1)!).x]);
    }
    let statuses: string[] | undefined;
    void Promise.all(calls).then((results) => (statuses = results.map((it) => it.status)));
    for (let spare = 20; spare > 0; spare -= statuses ? 1 : 0) afterwards.add(await frame());
    return { drawn, afterwards: [...afterwards], statuses, roundTripMs: client.roundTripMs };
  });
  let x = 0;
  assert.deepEqual(
    drawn,
    drawn.map(() => [x, (x = Math.fround(x + Math.fround(0.3)))]),
  );
  assert.deepEqual(afterwards, [x]);
  assert.deepEqual(statuses, Array(60).fill("committed"));
  assert(roundTripMs! >= 295, `the link's round trip is ${roundTripMs} ms`);
});

test("a move that the server refuses rolls back", async () => {
  // The client has not heard that its purse is empty.
  link.swallow("down");
  await server.sql("field", "UPDATE purse SET gold = 0");
  const [start, moved] = await page.evaluate(async () => {
    const start = await frame();
    Object.assign(window, { move: client.call.walk(1, 5) });
    return [start, await frame()];
  });
  link.restore();
  assert.equal(moved, Math.fround(start! + 5));
  assert.deepEqual(await page.evaluate(() => move), {
    status: "failed",
    reason: "too poor to walk",
  });
  assert.equal(await page.evaluate(() => frame()), start);
});

test("the player is the same after a reload", async () => {
  const identity = await page.evaluate(() => client.identity);
  await page.reload();
  await loaded();
  assert.equal(await page.evaluate(() => client.identity), identity);
});
