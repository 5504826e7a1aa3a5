// Follows docs/tutorial.md in Chromium, with the commands and edits that are on that page.

import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { launchBrowser, openPage } from "../web/browser.ts";
import { ROOT, WORLDKEEP, run, until } from "../web/server.ts";

const BUILD_MS = 600_000;
const TUTORIAL = readFileSync(join(ROOT, "docs/tutorial.md"), "utf8");

/** Each block of code, with its section and the last file that the paragraph before it names. */
const blocks = TUTORIAL.split(/^## /m).flatMap((section) =>
  [...section.matchAll(/(.*)\n\n```(\w+)\n([^]*?)```/g)].map(([, lead, kind, code]) => ({
    section: section.split("\n")[0],
    file: lead!.match(/(src|web)\/\w+\.\w+/g)?.at(-1),
    kind,
    code: code!,
  })),
);

/** Takes a section's blocks off the list, so that any which the test skips is noticed. */
function take(section: string) {
  const count = blocks.filter((block) => block.section === section).length;
  assert.equal(blocks[0]?.section, section);
  return blocks.splice(0, count);
}

/** Applies each `diff` block and appends any other. A file is saved once, as in an editor. */
function edit(project: string, section: string): void {
  const texts = new Map<string, string>();
  for (const { file, kind, code } of take(section)) {
    const path = join(project, file!);
    const text = texts.get(path) ?? readFileSync(path, "utf8");
    const side = (other: string) => code.replace(new RegExp(`^(\\${other}.*\\n|.)`, "gm"), "");
    if (kind === "diff") assert.equal(text.split(`\n${side("+")}`).length, 2, `not once:\n${code}`);
    texts.set(
      path,
      kind === "diff" ? text.replace(side("+"), () => side("-")) : `${text}\n${code}`,
    );
  }
  for (const [path, text] of texts) writeFileSync(path, text);
}

type Spot = { x: number; y: number };

/** Where a page draws a player. */
function spot(page: Page, id: number): Promise<Spot> {
  return page.evaluate(`world.tables.player.interpolatedRows().find((row) => row.id === ${id})`);
}

async function walkUntilSeen(walker: Page, id: number, key: string, watcher: Page): Promise<void> {
  const from = await spot(watcher, id);
  await walker.keyboard.down(key);
  await until("the other sees it", async () => Math.abs((await spot(watcher, id)).x - from.x) > 3);
  await walker.keyboard.up(key);
}

const roster = (page: Page) => page.locator("#players li").allInnerTexts();

test("the tutorial works as it is written", async (t) => {
  const home = mkdtempSync(join(tmpdir(), "worldkeep-"));
  const env = {
    ...process.env,
    PATH: [dirname(resolve(WORLDKEEP)), process.env.PATH].join(delimiter),
    WORLDKEEP_LISTEN: "127.0.0.1:0",
    WORLDKEEP_WASM_TOOLCHAIN: (await run(join(ROOT, "scripts/wasm-toolchain"))).stdout.trim(),
    // Shared with the other tests in this folder, which have built the SDK's dependencies there.
    CARGO_TARGET_DIR: join(ROOT, "target/tmp/project"),
  };
  let dev: ChildProcess;
  let output = "";
  const start = (script: string, cwd: string) => {
    const last = script.trim().replace(/.*$/, "exec $&");
    dev = spawn("sh", ["-ec", last], { cwd, env });
    for (const stream of [dev.stdout!, dev.stderr!]) stream.on("data", (text) => (output += text));
  };
  const stop = async () => void (dev.kill("SIGINT") && (await once(dev, "exit")));
  /** Waits for `dev` to have swapped a change in, and gives the page's address. */
  const swapped = async () => {
    const isOver = () => output.includes("Watching") || dev.exitCode !== null;
    await until("dev has built the project", isOver, BUILD_MS);
    const address = output.match(/^Play at (\S+)$/m)?.[1];
    assert(address && !/^warning/m.test(output), output);
    output = "";
    return address;
  };

  const making = take("Make a world")[0]!.code;
  const project = join(home, making.match(/^cd (.*)/m)![1]!);
  start(making, home);
  t.after(() => stop().then(() => rmSync(home, { recursive: true })));
  const address = await swapped();
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const enter = async (id: number) => {
    const opened = await openPage(browser, address);
    await until("it is in", async () => (await roster(opened.page)).includes(`Player ${id} (you)`));
    return opened;
  };
  const [first, second] = [await enter(1), await enter(2)];
  const [ada, bo] = [first.page, second.page];
  const rename = async (page: Page, name: string) => {
    await page.getByLabel("Your name").fill(name);
    await page.keyboard.press("Enter");
  };

  // Play. Both walk inwards, so that no wall stops them.
  const inwards = async (id: number) => ((await spot(bo, id)).x > 0 ? "ArrowLeft" : "ArrowRight");
  await until("Ada sees Bo", () => spot(ada, 2));
  await walkUntilSeen(ada, 1, await inwards(1), bo);
  await walkUntilSeen(bo, 2, await inwards(2), ada);
  const predicts = `(() => {
    const y = () => world.tables.player.by.identity.find(world.identity).y, before = y();
    world.input.walk(0, -Math.sign(before) || 1);
    return Math.abs(y() - before) > 0.9;
  })()`;
  await until("a step shows in the same frame", () => ada.evaluate(predicts));
  const [, cheat, refusal] = TUTORIAL.match(/Try `await (.*?)`.* answers `(.*?)`/)!;
  assert.deepEqual(await ada.evaluate(cheat!), { status: "failed", reason: refusal });
  // However far the key has carried him, Bo ends up where the whirlwind will be.
  await bo.evaluate(`(async () => {
    await world.call.walk(0, 0);
    const { x, y } = world.tables.player.by.identity.find(world.identity);
    const steps = Array.from({ length: 40 }, () => world.call.walk((30 - x) / 40, (-20 - y) / 40));
    await Promise.all(steps);
  })()`);
  await rename(bo, "<i>Bo</i>");
  await until("the name is shown as text", async () => (await roster(ada))[1] === "<i>Bo</i>");
  await rename(bo, "Bo");
  await rename(ada, "Ada");
  await until("both are named", async () => `${await roster(ada)}` === "Ada (you),Bo");
  if (process.env.SCREENSHOTS)
    await ada.screenshot({ path: `${process.env.SCREENSHOTS}/tutorial.png` });

  await ada.evaluate("window.lapses = 0; world.onStatus(() => lapses++); 0");
  edit(project, "Change the rules while they play");
  await swapped();
  const { x, y } = await spot(ada, 2);
  await until("Bo has turned a quarter round the centre", async () => {
    const now = await spot(ada, 2);
    return now.x * x + now.y * y < 0;
  });

  edit(project, "Add a column");
  await swapped();
  assert.deepEqual(
    await ada.evaluate("world.call.walk(3, 4).then((it) => it.status)"),
    "committed",
  );
  assert.equal(await ada.evaluate("lapses"), 0);
  for (const page of [ada, bo]) await page.reload();
  await until("it is shown", async () => `${await roster(bo)}` === "Ada, 5 m,Bo, 0 m (you)");

  const asking = take("Ask the world")[0]!.code;
  const asked = await run("sh", ["-ec", asking], { env: { ...env, WORLDKEEP_SERVER: address } });
  assert.match(asked.stdout, /Ada\W+5[^]*Bo\W+0/);
  assert.deepEqual([blocks, first.errors, second.errors], [[], [], []]);

  await stop();
  await bo.locator("#status.reconnecting").waitFor();
  [env.WORLDKEEP_LISTEN, output] = [new URL(address).host, ""];
  start("worldkeep dev", project);
  await swapped();
  await ada.evaluate("world.call.walk(0, 1).then(() => {})");
  await until("play goes on", async () => `${await roster(bo)}` === "Ada, 6 m,Bo, 0 m (you)");
});
