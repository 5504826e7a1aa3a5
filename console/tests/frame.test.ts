// Signing in, choosing a world, figures, backups, and a server that goes away.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { until } from "../../tests/web/server.js";
import { Stage, brightPixels, shows } from "./stage.js";

const folder = mkdtempSync(join(tmpdir(), "worldkeep-backups-"));
const stage = new Stage(() => ["--backup-dir", folder]);
after(() => rmSync(folder, { recursive: true }));

const tokenOf = async (role: string, name = role): Promise<string> =>
  (await stage.send("POST", "/v1/tokens", { role, name })).token;

test("the token leaves the address, stays in its tab, and goes with signing out", async (t) => {
  const page = await stage.open(t, "");
  const requested: string[] = [];
  page.on("request", (request) => requested.push(request.url()));
  await shows(page, "No worlds yet");
  assert.equal(page.url(), `${stage.server.addresses.http}/console/`);
  await page.reload();
  const { world } = await stage.publish("bank");
  await shows(page, "Costliest reducers");
  assert.match(page.url(), new RegExp(`#/${world}/overview$`));
  assert.deepEqual(await page.evaluate(() => [localStorage.length, document.cookie]), [0, ""]);
  const isOwn = (url: string) => url.startsWith(stage.server.addresses.http);
  assert.deepEqual(
    requested.filter((url) => !isOwn(url) || url.includes(stage.server.token)),
    [],
  );
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.reload();
  await page.getByLabel("Token").waitFor();
});

test("the form refuses wrong tokens and players, and a revoked token signs out", async (t) => {
  const page = await stage.open(t, "", "");
  const signIn = async (token: string) => {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
  };
  await signIn("nonsense");
  await shows(page.getByRole("alert"), /token/);
  await signIn(await tokenOf("player"));
  await shows(page.getByRole("alert"), "this token's role is player");
  await signIn(await tokenOf("admin"));
  await shows(page.getByRole("navigation"), "admin");
  await stage.send("DELETE", "/v1/tokens/admin");
  await page.getByLabel("Token").waitFor();
});

test("a read-only token looks, and changes nothing", async (t) => {
  const { world, call } = await stage.publish("bank");
  await call("seed", 2, 100);
  const page = await stage.open(t, `/${world}/tables`, await tokenOf("read-only"));
  await shows(page, "Rows 1 to 2 · live");
  await page.getByRole("link", { name: "Reducers" }).click();
  assert.ok(await page.getByRole("button", { name: "Call" }).isDisabled());
  await page.getByRole("link", { name: "Backups" }).click();
  assert.ok(await page.getByRole("button", { name: "Save now" }).isDisabled());
  await page.getByRole("link", { name: "SQL" }).click();
  await page.getByLabel("SQL").fill("DELETE FROM account");
  await page.getByRole("button", { name: "Run" }).click();
  await shows(page.getByRole("alert"), "only the owner may");
});

test("the overview charts what happens and ranks the reducers", async (t) => {
  const { world, call } = await stage.publish("bank");
  await call("seed", 1000, 100);
  for (let n = 0; n < 7; n++) await call("transfer", 0, 1, 1);
  await assert.rejects(call("transfer", 0, 1, 1000));
  const page = await stage.open(t, `/${world}/overview`);
  const region = (name: string) => page.getByRole("region", { name });
  const row = region("Costliest reducers").getByRole("row", { name: /transfer/ });
  await row.waitFor();
  assert.deepEqual((await row.getByRole("cell").allTextContents()).slice(1, 3), ["8", "1"]);
  await shows(region("Memory by table"), /account1,00012\.3 kB/);
  await shows(region("Server memory"), /resident [\d.]+ MB/);
  await until("a latency is drawn", () => brightPixels(region("Commit latency").locator("canvas")));

  // Whether calls run in parallel depends on the host, so these figures are made up.
  await page.route("**/figures?*", (route) => {
    const cost = { calls: 50, failed: 0, time_us: 900, slowest_us: 40, speculated: 40 };
    const reducers = [2, 0, 10].map((conflicts) => ({ ...cost, name: `r${conflicts}`, conflicts }));
    return route.fulfill({ json: { seconds: [], reducers } });
  });
  await shows(region("Most conflicting reducers").locator("tbody"), /^r10401025%r24025%$/);
});

test("the picker changes worlds, and a view follows a publish and a delete", async (t) => {
  const [first, second] = [await stage.publish("bank"), await stage.publish("bank")];
  await second.call("seed", 3, 100);
  const page = await stage.open(t, `/${first.world}/tables`);
  await shows(page, "This table is empty.");
  await page.getByLabel("World").selectOption(second.world);
  await shows(page, "Rows 1 to 3");
  await page.getByRole("link", { name: "Map" }).click();
  await shows(page, "No table has a grid");
  await stage.server.command("publish", second.world, "--example", "plaza", "--destroy-data");
  await shows(page, "No rows here.");
  await stage.server.command("delete", second.world, "--yes");
  await shows(page, `There is no world called ${second.world}`);
});

test("a save shows, and both kinds of backup download whole", async (t) => {
  const { world, call } = await stage.publish("bank");
  await call("seed", 5, 100);
  const page = await stage.open(t, `/${world}/backups`);
  await shows(page, "None yet");
  await page.getByRole("button", { name: "Save now" }).click();
  await shows(page, "Newest snapshotTransaction 2, full");
  for (const name of ["Download a backup", "Download"]) {
    const arrived = page.waitForEvent("download");
    await page.getByRole("button", { name, exact: true }).click();
    const [download, file] = [await arrived, join(folder, "downloaded")];
    assert.match(download.suggestedFilename(), new RegExp(`^${world}-.*\\.backup$`));
    await download.saveAs(file);
    assert.match(JSON.stringify(await stage.server.command("verify", file)), new RegExp(world));
  }
});

test("a lost server is shown, and live rows go on when it is back", async (t) => {
  const { world, call } = await stage.publish("bank");
  await call("seed", 2, 100);
  const page = await stage.open(t, `/${world}/tables`);
  await shows(page, "Rows 1 to 2 · live");
  await stage.server.kill();
  await shows(page.getByLabel("Link"), "Link lost");
  await shows(page.getByRole("alert"), "may be out of date");
  await stage.server.launch();
  await call("transfer", 0, 1, 37);
  await shows(page.locator("tbody"), "137");
  await shows(page.getByLabel("Link"), "Connected");
  await shows(page, "Rows 1 to 2 · live");
});
