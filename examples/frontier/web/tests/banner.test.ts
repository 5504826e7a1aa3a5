// The operator's broadcasts and restart notices on Frontier's page, in Chromium.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { launchBrowser, openPage } from "../../../../tests/web/browser.js";
import { ROOT, Server, until } from "../../../../tests/web/server.js";

test("a broadcast shows as text, and a restart counts down until the server is back", async (t) => {
  const server = await Server.start("--web", join(ROOT, "examples/frontier/web"));
  const browser = await launchBrowser();
  t.after(() => browser.close().then(() => server.dispose()));
  await server.command("publish", "frontier", "--example", "frontier");
  const { page, errors } = await openPage(browser, server.addresses.http);
  await page.getByLabel("Your name").fill("Ada");
  await page.getByRole("button", { name: "Play" }).click();
  await page.getByText("Click a tree").waitFor();
  const [broadcast, restart] = [page.locator("#broadcast"), page.getByRole("timer")];
  const announce = async (text: string, restart_in_s?: number) => {
    await server.post("/v1/broadcast", { text, restart_in_s });
    await until("the text shows", async () => (await broadcast.textContent()) === text);
  };
  const secondsLeft = async () => {
    const [, minutes, seconds] = /^Restart in (\d+):(\d\d)$/.exec(await restart.innerText())!;
    return 60 * Number(minutes) + Number(seconds);
  };

  await announce("<img src=x> &amp; <b>double loot</b> tonight 🦀");
  assert.deepEqual([await broadcast.locator("*").count(), await restart.isVisible()], [0, false]);

  await announce("New monsters are on their way.", 600);
  const first = await secondsLeft();
  assert.ok(first > 500 && first <= 600, `${first} s are left`);
  await until("the countdown runs on", async () => (await secondsLeft()) < first);
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: join(process.env.SCREENSHOTS, "frontier-banner.png") });

  await page.reload();
  await restart.waitFor();
  assert.ok((await secondsLeft()) < first, "a newcomer is told the time that is left");
  const headers = { authorization: `Bearer ${server.token}` };
  await fetch(`${server.addresses.http}/v1/shutdown`, { method: "DELETE", headers });
  await restart.waitFor({ state: "hidden" });
  assert.match(await broadcast.innerText(), /cancelled/);

  await announce("Now.", 0);
  await restart.getByText("Restarting…").waitFor();
  assert.deepEqual(errors, []);
  await server.kill("SIGTERM");
  await server.launch();
  await restart.waitFor({ state: "hidden" });
  assert.equal(await page.evaluate("world.status"), "connected");
});
