// Tables, SQL, the reducers' forms and logs.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { until } from "../../tests/web/server.js";
import { HOSTILE, HOSTILE_SHOWN, Stage, brightPixels, cells, shows } from "./stage.js";

const stage = new Stage();

async function run(page: Page, sql: string): Promise<void> {
  await page.getByLabel("SQL").fill(sql);
  await page.keyboard.press("Control+Enter");
}

test("a table is paged, sorted and filtered, and stays live", async (t) => {
  const { world, call } = await stage.publish("bank");
  await call("seed", 250, 100);
  const page = await stage.open(t, `/${world}/tables`);
  await shows(page, "Rows 1 to 200 · live");
  await page.locator(".rows").evaluate((rows) => (rows.scrollTop = 1e6));
  await until("the page's end is drawn", async () => (await cells(page)).at(-1)![0] === "199");
  await page.getByRole("button", { name: "Next" }).click();
  await shows(page, "Rows 201 to 250 · live");
  await page.getByRole("button", { name: "balance" }).click();
  await shows(page, "Rows 1 to 200 · live");
  await page.locator(".rows").evaluate((rows) => (rows.scrollTop = 0));
  await call("transfer", 240, 7, 60);
  await until("the poorest is first", async () => `${(await cells(page))[0]}` === "240,40");
  await page.getByLabel("Filter").fill("balance > 100");
  await page.keyboard.press("Enter");
  await shows(page, "Rows 1 to 1 · live");
  assert.deepEqual(await cells(page), [["7", "160"]]);
  await page.getByLabel("Filter").fill("gold > 1");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "gold");
});

test("a query stays live and is charted, a write runs once, and the past stands", async (t) => {
  const { world, call } = await stage.publish("bank");
  await call("seed", 3, 100);
  const page = await stage.open(t, `/${world}/sql`);
  const status = page.getByLabel("Result");
  await run(page, "SELECT id, balance FROM account ORDER BY balance DESC, id");
  await shows(status, /3 rows .* live/);
  await page.getByLabel("Chart").check();
  await call("transfer", 0, 2, 30);
  await shows(page.locator("tbody"), "21301100070");
  await shows(page.locator(".legend"), "balance 70");
  await until("bars are drawn", async () => (await brightPixels(page.locator("canvas"))) > 1000);

  await run(page, "UPDATE account SET balance = balance + 1");
  await shows(status, "3 rows changed");
  await run(page, "SELECT sum(args.amount) AS moved FROM calls.transfer");
  await shows(status, "refreshing");
  await call("transfer", 0, 2, 12);
  await shows(page.locator("tbody"), "42");
  assert.deepEqual(await stage.server.sql(world, "SELECT sum(balance) FROM account"), [[303]]);

  await page.getByLabel("As of").fill("2");
  await run(page, "SELECT max(balance) FROM account");
  await shows(status, "in the past");
  assert.deepEqual(await cells(page), [["100"]]);
  await run(page, "SELECT nothing FROM account");
  await shows(page.getByRole("alert"), /nothing[^]*\^/);
});

test("every example runs", async (t) => {
  const { world, call } = await stage.publish("bank");
  await call("seed", 3, 100);
  const page = await stage.open(t, `/${world}/sql`);
  await page.getByLabel("SQL").waitFor();
  const count = await page.getByLabel("Examples").locator("option").count();
  assert.equal(count, 6);
  for (let index = 1; index < count; index++) {
    await call("transfer", 0, 1, 1);
    await page.getByLabel("Examples").selectOption({ index });
    await shows(page.getByLabel("Result"), /^[1-9]\d* rows? /);
  }
});

test("a form sends every type exactly, and a live row shows it as a query does", async (t) => {
  const { world } = await stage.publish("atlas");
  const page = await stage.open(t, `/${world}/reducers`);
  const at = (path: string) => page.getByLabel(path, { exact: true });
  const [big, least] = [`${2n ** 64n - 1n}`, `${-(2n ** 127n)}`];
  await at("post").click();
  await at("give parcel.maybe").check();
  for (let n = 0; n < 2; n++) await at("add to parcel.path").click();
  await at("remove parcel.path[0]").click();
  await at("parcel.weapon").selectOption("Bow");
  await at("parcel.flag").check();
  await at("parcel.span unit").selectOption("min");
  await page.getByRole("button", { name: "Mine" }).click();
  const typed = {
    ...{ id: "256", big, least, ratio: "0.1", text: "two\nlines", blob: "00ff", maybe: "-5" },
    ...{ moment: "2026-03-01T18:30:00.25", span: "1.5", "path[1].y": "-inf", "weapon.range": "9" },
  };
  for (const [path, text] of Object.entries(typed)) await at(`parcel.${path}`).fill(text);
  await page.getByRole("button", { name: "Call" }).click();
  const complaint = at("parcel.id").evaluate((it: HTMLInputElement) => it.validationMessage);
  assert.match(await complaint, /from 0 to 255/);
  await at("parcel.id").fill("255");
  await page.getByRole("button", { name: "Call" }).click();
  await shows(page.getByRole("log"), "Committed, at transaction");
  assert.equal(await page.getByRole("listitem").count(), 1);

  const expected = [
    ...["255", big, least, "0.1", "true", "two\\nlines", "00ff", "1".padStart(32, "0")],
    ...["2026-03-01 18:30:00.250", "1.5 min", "-5", `[{"x":0,"y":"-inf"}]`, `{"Bow":{"range":9}}`],
  ];
  await page.getByRole("link", { name: "SQL" }).click();
  await page.getByLabel("Live").uncheck();
  await run(page, "SELECT * FROM parcel");
  await shows(page.getByLabel("Result"), "1 row");
  assert.deepEqual(await cells(page), [expected]);
  await page.getByLabel("Live").check();
  await shows(page.getByLabel("Result"), "live");
  assert.deepEqual(await cells(page), [expected]);
});

test("what players write is text in rows, events, charts, errors and logs", async (t) => {
  const { world, call } = await stage.publish("atlas");
  await call("arrive", 1, HOSTILE, 0, [0, 0]);
  const page = await stage.open(t, `/${world}/tables`);
  await page.getByLabel("hero").click();
  await shows(page.locator("tbody"), HOSTILE_SHOWN);
  await page.getByLabel("cry").click();
  await shows(page, "0 events · live");
  await call("cry", HOSTILE);
  await shows(page.locator("tbody"), HOSTILE_SHOWN);

  await page.getByRole("link", { name: "SQL" }).click();
  await run(page, "SELECT upper(text) FROM cry");
  await shows(page.getByLabel("Result"), /0 rows .* live/);
  await call("cry", "<i>");
  await shows(page.locator("tbody"), "<I>");
  await page.getByLabel("Chart").check();
  await run(page, `SELECT name, entity AS "<b id=forged>" FROM hero`);
  await shows(page.locator(".legend"), "<b id=forged> 1");

  await page.getByRole("link", { name: "Reducers" }).click();
  await page.getByLabel("name").fill(`!${HOSTILE}`);
  await page.getByRole("button", { name: "Call" }).click();
  await shows(page.getByRole("log"), `!${HOSTILE_SHOWN} is not welcome`);

  await page.getByRole("link", { name: "Logs" }).click();
  await shows(page.getByRole("log"), `${HOSTILE_SHOWN} arrived`);
  await page.getByLabel("Level").selectOption("warn and up");
  await call("cry", "wolf");
  await shows(page, "3 lines shown");
  await page.getByLabel("Search").fill("WOLF");
  assert.deepEqual(await page.locator("bdi").allTextContents(), ["someone cried wolf"]);
});
