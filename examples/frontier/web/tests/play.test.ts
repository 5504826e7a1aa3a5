// Frontier as a newcomer meets it: `worldkeep demo`, and its page in Chromium.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { launchBrowser, openPage } from "../../../../tests/web/browser.js";
import { ROOT, Server, WORLDKEEP, buildModule, run, until } from "../../../../tests/web/server.js";

const HOSTILE = "<img src=x>";
/** Bare grass in the seeded world, far enough from town to be claimed. */
const HOME = [485.5, 525.5];

/** What the page's own cache says. */
const cached = (page: Page, code: string): Promise<unknown> =>
  page.evaluate(`{
    const { tables, identity } = world;
    const me = tables.position.by.entity.find(tables.player.by.identity.find(identity).entity);
    ${code}
  }`);

async function clickAt(page: Page, [x, y]: number[], rise = 0): Promise<void> {
  const me = (await cached(page, "me")) as { x: number; y: number };
  const tile = Number(await page.locator("#scene").getAttribute("data-tile-pixels"));
  const { width, height } = page.viewportSize()!;
  await page.mouse.click(width / 2 + (x! - me.x) * tile, height / 2 + (y! - rise - me.y) * tile);
}

test("the page's bindings are those of the module", async () => {
  const out = join(ROOT, "examples/frontier/web/src/generated");
  const flags = ["--lang", "typescript", "--out", out, "--check"];
  await assert.doesNotReject(run(WORLDKEEP, ["generate", await buildModule("frontier"), ...flags]));
});

test("a newcomer chops, crafts, builds, meets a second player and trades", async (t) => {
  const data = mkdtempSync(join(tmpdir(), "worldkeep-"));
  const demo = spawn(WORLDKEEP, ["demo", "--players", "5", "--seconds", "600", "--data", data]);
  const browser = await launchBrowser();
  t.after(async () => {
    await browser.close();
    if (demo.kill("SIGKILL")) await once(demo, "exit");
    rmSync(data, { recursive: true });
  });
  let printed = "";
  for (const stream of [demo.stdout, demo.stderr]) stream.on("data", (text) => (printed += text));
  await until("the demo prints its addresses", () => /Console: +\S+\n/.test(printed));
  const [game, console] = ["Play", "Console"].map((it) => printed.match(`${it}: +(\\S+)`)![1]!);
  const sql = async (body: string) => {
    const headers = {
      authorization: `Bearer ${readFileSync(join(data, "admin.token"), "utf8").trim()}`,
    };
    const answer = await fetch(`${game}v1/worlds/frontier/sql`, { method: "POST", body, headers });
    const { rows, error } = await answer.json();
    return (rows ?? assert.fail(error)) as number[][];
  };
  const enter = async (name: string) => {
    const opened = await openPage(browser, game!);
    await opened.page.getByLabel("Your name").fill(name);
    await opened.page.getByRole("button", { name: "Play" }).click();
    await opened.page.getByText("Click a tree").waitFor();
    return opened;
  };
  const placeOf = async (name: string) =>
    (
      await sql(
        `SELECT p.x, p.y FROM position p JOIN look l ON l.entity = p.entity WHERE l.name = '${name}'`,
      )
    )[0]!;

  const { page: ada, errors } = await enter("Ada");
  const [x, y] = await placeOf("Ada");

  // A predicted step is in the cache before anything can have come back from the server.
  const moved = await until("a step is predicted", () =>
    cached(
      ada,
      "world.input.walk(me.x + 0.25, me.y); tables.position.by.entity.find(me.entity).x - me.x",
    ),
  );
  assert.ok(Math.abs(Number(moved) - 0.25) < 0.02, `moved by ${moved}`);

  const [tree] = await sql(
    `SELECT x, y FROM resource WHERE kind = 1 AND remaining > 0 ORDER BY (x - ${x}) * (x - ${x}) + (y - ${y}) * (y - ${y}) * 2 LIMIT 1`,
  );
  // A slime may wander in front of it, and take the click.
  await until("wood is chopped", async () => {
    await clickAt(ada, tree!);
    await ada
      .getByLabel(/^\d+ wood$/)
      .waitFor({ timeout: 5000 })
      .catch(() => {});
    return ada.getByLabel(/^\d+ wood$/).isVisible();
  });
  await ada.getByRole("button", { name: /^plank/i }).click();
  await ada.getByLabel("2 plank", { exact: true }).waitFor();

  await until(
    "the tree is felled",
    async () =>
      (
        await sql(
          `SELECT 1 FROM resource WHERE x = ${tree![0]} AND y = ${tree![1]} AND remaining = 0`,
        )
      ).length,
  );
  await ada.getByRole("button", { name: "wall" }).click();
  const walls = () =>
    sql("SELECT b.x, b.y FROM building b JOIN look l ON l.entity = b.owner WHERE l.name = 'Ada'");
  const sides = [
    [1, 0],
    [0, 1],
    [-1, 0],
    [0, -1],
    [1, 1],
    [-1, -1],
    [1, -1],
    [-1, 1],
  ];
  await until("a wall stands", async () => {
    sides.push(sides.shift()!);
    await clickAt(ada, [tree![0]! + sides[0]![0]!, tree![1]! + sides[0]![1]!]);
    return until("it is built", async () => (await walls())[0], 2000).catch(() => undefined);
  });
  await ada.keyboard.press("Escape");

  const { page: bo, errors: otherErrors } = await enter(HOSTILE);
  const [wall] = await walls();
  await until("the second player sees the wall", () =>
    cached(bo, `tables.building.rows().some((it) => it.x === ${wall![0]} && it.y === ${wall![1]})`),
  );
  const before = await placeOf(HOSTILE);
  await bo.keyboard.down("KeyD");
  await until("the first sees the second walk", () =>
    cached(
      ada,
      `const { entity } = tables.look.rows().find((it) => it.name === "${HOSTILE}") ?? {};
      entity && tables.position.by.entity.find(entity).x > ${before[0]! + 0.3}`,
    ),
  );
  await bo.keyboard.up("KeyD");
  await bo.keyboard.press("Enter");
  await bo.keyboard.type("<b>hello</b>\n");
  await ada.locator("#heard").getByText(`${HOSTILE} <b>hello</b>`).waitFor();
  assert.equal(await ada.locator("img, #heard b").count(), 0);

  await until("they trade", async () => {
    const [place, other] = [await placeOf(HOSTILE), await placeOf("Ada")];
    const isNear = Math.hypot(place[0]! - other[0]!, place[1]! - other[1]!) < 5;
    await clickAt(
      ada,
      isNear ? place : [(place[0]! + other[0]!) / 2, (place[1]! + other[1]!) / 2],
      0.4,
    );
    await ada
      .getByRole("button", { name: "Trade" })
      .click({ timeout: 1000 })
      .catch(() => {});
    return until("it opens", () => bo.getByText("Trade with Ada").isVisible(), 1000).catch(
      () => false,
    );
  });
  await ada
    .locator("#pack")
    .getByLabel(/^\d+ wood$/)
    .click();
  await bo.locator("#dialog").getByLabel("1 wood").waitFor();
  await bo.getByRole("button", { name: "Accept" }).click();
  await ada.getByText("You get (accepted)").waitFor();
  await ada.getByRole("button", { name: "Accept" }).click();
  await bo.locator("#pack").getByLabel("1 wood").waitFor();

  await ada.reload();
  await ada.locator("#self").getByText("Ada").waitFor();
  assert.deepEqual([...errors, ...otherErrors], []);
  await bo.goto(console!);
  await bo.getByText("frontier").first().waitFor({ state: "attached" });

  demo.kill("SIGINT");
  assert.deepEqual(await once(demo, "close"), [0, null], printed);
  assert.match(printed, /Every item is accounted for/);
});

test("a settler uses a chest, a house and a claim, shapes land, fights, dies and returns", async (t) => {
  const server = await Server.start("--web", join(ROOT, "examples/frontier/web"));
  const browser = await launchBrowser();
  t.after(() => browser.close().then(() => server.dispose()));
  await server.command("publish", "frontier", "--example", "frontier");
  const sql = (text: string) => server.sql("frontier", text);
  const becomes = (text: string, value: unknown) =>
    until(`${text} gives ${value}`, async () => (await sql(text))[0]?.[0] === value);
  await server.command("call", "frontier", "set_monsters", "0");
  const { page, errors } = await openPage(browser, server.addresses.http);
  await page.getByLabel("Your name").fill("Ada");
  await page.getByRole("button", { name: "Play" }).click();
  await page.getByText("Click a tree").waitFor();
  const [gold, stone, plank, sword] = [1, 3, 8, 13];
  for (const [item, count] of [
    [gold, 20],
    [stone, 5],
    [plank, 20],
    [sword, 1],
  ]) {
    await server.command("call", "frontier", "grant", "1", `${item}`, `${count}`);
  }
  const press = (name: string) => page.getByRole("button", { name, exact: true }).click();
  const standAt = async ([x, y]: number[]) => {
    await sql(`UPDATE position SET x = ${x}, y = ${y}`);
    await until("the page has the place", () =>
      cached(page, `Math.hypot(me.x - ${x}, me.y - ${y}) < 0.1`),
    );
  };
  const use = async (tool: string, [dx, dy]: number[]) => {
    await press(tool);
    await clickAt(page, [HOME[0]! + dx!, HOME[1]! + dy!]);
  };
  await standAt(HOME);

  await use("chest", [1, 0]);
  await becomes("SELECT count(*) FROM building", 1);
  await until("the chest is seen", () => cached(page, "tables.building.size"));
  await use("hand", [1, 0]);
  await page.getByText("Health to open it").waitFor();
  await page.locator("#pack").getByLabel("5 stone").click();
  await page.locator("#dialog").getByLabel("1 stone").click();
  await page.locator("#pack").getByLabel("5 stone").waitFor();
  await press("Close");

  await use("banner", [-1, 0]);
  await until("the claim is seen", () => cached(page, "tables.claim.size"));
  await use("hand", [-1, 0]);
  await page.getByLabel("May enter").selectOption("Anyone");
  await becomes("SELECT may_enter FROM claim", "Anyone");
  await press("Close");

  await use("dig", [0, 1]);
  await page.getByLabel("1 earth").waitFor();
  await use("house", [0, -1]);
  await until("the house is seen", () => cached(page, "tables.building.size === 3"));
  await use("hand", [0, -1]);
  await page.getByText("Indoors").waitFor();
  await press("Go outside");
  await becomes("SELECT space FROM position", 0);

  await page.getByLabel("1 sword").click();
  await page.getByText("Attack 20").waitFor();
  await server.command("call", "frontier", "set_monsters", "1");
  await until("a monster is slain", async () => {
    const [monster] = (await sql("SELECT x, y FROM monster")) as number[][];
    if (monster) await standAt([monster[0]! + 1, monster[1]!]);
    const seen = (await cached(page, "tables.monster.interpolatedRows()[0]")) as {
      x: number;
      y: number;
    };
    if (seen) await clickAt(page, [seen.x, seen.y], 0.25);
    return until("it falls", () => cached(page, "tables.loot.size"), 1500).catch(() => false);
  });

  await sql("UPDATE health SET points = 0");
  await press("Respawn");
  await becomes("SELECT points FROM health", 100);
  assert.deepEqual(errors, []);
});
