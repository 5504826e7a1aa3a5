// The page in Chromium, through a publish that makes the circles collide.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { launchBrowser, openPage } from "../../../tests/web/browser.ts";
import { ROOT, Server, buildModule, until } from "../../../tests/web/server.ts";

test("circles move on the page, and begin to collide while it is open", async (t) => {
  const [first, second] = [await buildModule("circles"), await buildModule("circles-v2")];
  const server = await Server.start("--web", join(ROOT, "examples/circles/web"));
  t.after(() => server.dispose());
  await server.command("publish", "circles", first);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, errors } = await openPage(browser, server.addresses.http);
  const text = (id: string) => page.locator(`#${id}`).innerText();
  const picture = () => page.evaluate("box.toDataURL()");
  const shoot = async (name: string) => {
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, name) });
  };

  for (let clicks = 0; clicks < 4; clicks++) await page.getByText("Add 100").click();
  await until("400 circles are shown", async () => (await text("count")) === "400");
  const before = await picture();
  await until("they have moved", async () => (await picture()) !== before);
  assert.equal(await text("collisions"), "off");
  await shoot("circles.png");

  await server.command("publish", "circles", second);
  await until("they collide", async () => parseInt(await text("collisions")) > 0);
  assert.deepEqual([await text("count"), await text("status")], ["400", "connected"]);
  await shoot("circles-v2.png");

  await server.post("/v1/broadcast", { text: "<b>Back</b> soon", restart_in_s: 600 });
  await until("a banner shows", async () => (await text("broadcast")) === "<b>Back</b> soon");
  await until("it counts down", async () => /^Restart in 5\d\d s$/.test(await text("restart")));
  await shoot("circles-banner.png");

  await page.evaluate(`document.querySelector("button").value = 20000`);
  await page.locator("button").first().click();
  await until("a refusal is shown", async () => /room for 9600 more/.test(await text("problem")));
  assert.deepEqual(errors, []);
});
