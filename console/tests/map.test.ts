// The map, its inspector and the time slider.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { until } from "../../tests/web/server.js";
import { dateTime } from "../src/format.js";
import { Crowd } from "../src/map/crowd.js";
import { HOSTILE, HOSTILE_SHOWN, Stage, brightPixels, shows } from "./stage.js";

const stage = new Stage();
const inView = (page: Page) => page.getByLabel("In view");

async function centreOf(page: Page): Promise<[number, number]> {
  const { x, y, width, height } = (await page.locator("canvas").boundingBox())!;
  return [x + width / 2, y + height / 2];
}

test("a dot moves evenly between news that comes seldom, and ends on the last", () => {
  const [crowd, places] = [new Crowd(), [] as number[]];
  for (let now = 0; now <= 6000; now += 20) {
    const row = { id: "1", key: [1], x: now / 10, y: 0, radius: 0 };
    if (now % 400 === 0 && now <= 4000) crowd.update([row], now);
    crowd.advance(now);
    places.push(crowd.dots.get("1")!.shownX);
  }
  const steps = places.slice(100, 200).map((x, at) => x - places[99 + at]!);
  assert.deepEqual(
    steps.filter((step) => Math.abs(step - 2) > 0.1),
    [],
  );
  assert.deepEqual([places.at(-1), crowd.advance(6020)], [400, false]);
});

test("the map pans, zooms past an area's reach, changes space and inspects a row", async (t) => {
  const { world, call } = await stage.publish("atlas");
  const big = `${2n ** 63n + 1n}`;
  await call("arrive", big, HOSTILE, 3, [500, -500]);
  const page = await stage.open(t, `/${world}/map`);
  await shows(inView(page), "1 row in view · up to 1 in a cell · live");
  const [x, y] = await centreOf(page);
  await page.mouse.click(x, y);
  const row = page.getByLabel("Row");
  await shows(row, `entity${big}floor3at{"x":500,"y":-500}`);
  await shows(row, `name${HOSTILE_SHOWN}`);

  await call("arrive", 2, "Near", 3, [501, -499]);
  await call("arrive", 3, "Far", 3, [9000, -500]);
  await call("arrive", 4, "Upstairs", 7, [0, 0]);
  await shows(inView(page), "2 rows in view · up to 2 in a cell · live");
  await page.mouse.wheel(0, 3000);
  await shows(inView(page), /3 rows in view .* polled/);
  await page.mouse.wheel(0, -3000);
  await shows(inView(page), /2 rows in view .* live/);

  await page.mouse.move(x, y - 200);
  await page.mouse.down();
  await page.mouse.move(x, y + 250, { steps: 3 });
  await page.mouse.up();
  await shows(page, "No rows here.");
  await row.getByLabel("Follow").check();
  await shows(inView(page), "2 rows in view");
  await call("travel", big, [550, -500]);
  await shows(row, `{"x":550,"y":-500}`);

  await page.getByLabel("Space").selectOption({ label: "Space 7 (1)" });
  await shows(inView(page), "1 row in view");
  await until("it is picked", async () => (await page.mouse.click(x, y), row.isVisible()));
  await shows(row, "Upstairs");
});

test("the slider shows the map and the row as they were, and plays back to the present", async (t) => {
  const { world, call } = await stage.publish("atlas");
  const now = async (): Promise<number> =>
    (await stage.send("GET", `/v1/worlds/${world}/span`)).to.time;
  const aSecondOn = async (from: number) =>
    until("time passes", async () => (await now()) > from + 1e6);
  await call("arrive", 1, "Ada", 0, [0, 0]);
  const alone = await now();
  await aSecondOn(alone);
  await call("travel", 1, [1, 2]);
  await call("arrive", 2, "Bo", 0, [-1, -2]);
  const page = await stage.open(t, `/${world}/map`);
  await shows(inView(page), /2 rows in view .* live/);

  const slider = page.getByLabel("Time");
  await slider.fill("0");
  await shows(inView(page), "0 rows in view · past");
  const wanted = dateTime(alone + 2e5).slice(5, 21);
  for (let step = 5; (await page.getByLabel("Moment").textContent())! < wanted; step += 5) {
    await slider.fill(`${step}`);
  }
  await shows(inView(page), /^1 row in view .* past/);
  await page.mouse.click(...(await centreOf(page)));
  await shows(page.getByLabel("Row"), `{"x":0,"y":0}`);
  await page.getByLabel("Speed").selectOption("16×");
  await page.getByRole("button", { name: "Play" }).click();
  await shows(inView(page), /2 rows in view .* live/);
  await shows(page.getByLabel("Row"), `{"x":1,"y":2}`);
  await shows(page.getByLabel("Moment"), "Now");
});

test("a crowd too large to draw is still counted, and events show for a moment", async (t) => {
  const { world, call } = await stage.publish("atlas");
  await call("scatter", 150);
  const page = await stage.open(t, `/${world}/map`);
  await page.getByLabel("Table").selectOption("pebble");
  await shows(inView(page), "20,000 of 22,500 rows drawn · up to 100 in a cell");
  await shows(page, "transient, so it has no past");
  await stage.server.sql(world, "DELETE FROM pebble WHERE id > 10");
  await shows(inView(page), /^10 rows in view .* live/);
  await page.getByLabel("Table").selectOption("cry");
  await shows(inView(page), "0 rows in view · live");
  await call("cry", "help");
  await shows(inView(page), "1 row in view");
  await shows(inView(page), "0 rows in view");
});

test("with no WebSocket to be had, the map and the tables poll", async (t) => {
  const { world, call } = await stage.publish("atlas");
  await call("arrive", 1, "Ada", 0, [0, 0]);
  const page = await stage.open(t, `/${world}/logs`);
  await page.routeWebSocket("**/v1/connect", (socket) => socket.close());
  await page.reload();
  await page.getByRole("link", { name: "Map" }).click();
  await shows(inView(page), /1 row in view .* polled/);
  await call("arrive", 2, "Bo", 0, [1, 1]);
  await shows(inView(page), /2 rows in view .* polled/);
  await page.getByRole("link", { name: "Tables" }).click();
  await shows(page, "Rows 1 to 2 · refreshing");
});

test("1,000 moving circles are drawn from an area", async (t) => {
  const { world, call } = await stage.publish("circles");
  await call("add_circles", 1000);
  const page = await stage.open(t, `/${world}/logs`);
  let hasDatagram = false;
  // Only an area is sent messages of the second class.
  page.on("websocket", (socket) =>
    socket.on("framereceived", ({ payload }) => (hasDatagram ||= payload[0] === 1)),
  );
  await page.getByRole("link", { name: "Map" }).click();
  await shows(inView(page), /^1,000 rows in view .* live/);
  await until("a datagram comes", () => hasDatagram);

  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const scriptMs = async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * metrics.find(({ name }) => name === "ScriptDuration")!.value;
  };
  const [frames, before, started] = [
    Number(process.env.FRAMES ?? 60),
    await scriptMs(),
    Date.now(),
  ];
  await page.evaluate(async (frames) => {
    for (let frame = 0; frame < frames; frame++) await new Promise(requestAnimationFrame);
  }, frames);
  const [perFrame, rate] = [
    ((await scriptMs()) - before) / frames,
    (1000 * frames) / (Date.now() - started),
  ];
  t.diagnostic(
    `${perFrame.toFixed(2)} ms of script a frame, at ${rate.toFixed(0)} frames a second`,
  );

  const canvas = page.locator("canvas");
  const picture = () => canvas.evaluate((it: HTMLCanvasElement) => it.toDataURL());
  const first = await picture();
  await until("they have moved", async () => (await picture()) !== first);
  assert.ok((await brightPixels(canvas)) > 5000);
});
