// The fleet's page, with a real hub and two supervisors of `worldkeep serve`.

import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";
import type { Browser, Locator, Page } from "playwright-core";
import { launchBrowser, openPage } from "../../tests/web/browser.js";
import { WORLDKEEP, run, until } from "../../tests/web/server.js";
import { HOSTILE, HOSTILE_SHOWN, shows } from "./stage.js";

const folder = mkdtempSync(join(tmpdir(), "worldkeep-fleet-"));
const children: ChildProcess[] = [];
const tokenIn = (data: string) => readFileSync(join(folder, data, "admin.token"), "utf8").trim();
let browser: Browser;
let hub: Started;

/** A process that prints an address as JSON each time that it, or its server, starts. */
class Started {
  readonly printed: Record<string, string>[] = [];
  readonly child: ChildProcess;

  constructor(args: string[], variables = {}) {
    const env = { ...process.env, WORLDKEEP_LOG: "error", ...variables };
    this.child = spawn(WORLDKEEP, args, { cwd: folder, env, stdio: ["ignore", "pipe", "inherit"] });
    children.push(this.child);
    createInterface(this.child.stdout!).on("line", (line) => this.printed.push(JSON.parse(line)));
  }
}

const hubUrl = () => hub.printed[0]!.url!;

async function stop(child: ChildProcess): Promise<void> {
  if (child.kill()) await once(child, "exit");
}

async function post(path: string, body: object, token = tokenIn("hub")) {
  const init = { method: "POST", headers: { Authorization: `Bearer ${token}` } };
  const response = await fetch(hubUrl() + path, { ...init, body: JSON.stringify(body) });
  assert.equal(response.status, 200);
  return response.json();
}

async function signIn(token: string) {
  const { page, errors } = await openPage(browser, hubUrl());
  await page.getByLabel("Operator's token").fill(token);
  await page.getByRole("button", { name: "Sign in" }).click();
  const faults = () => errors.filter((error) => !error.startsWith("Failed to load resource"));
  return { page, faults };
}

const press = (place: Page | Locator, name: string) =>
  place.getByRole("button", { name, exact: true }).first().click();

before(async () => {
  hub = new Started(["fleet", "--json", "--data", "hub", "--listen", "127.0.0.1:0"]);
  [browser] = await Promise.all([launchBrowser(), until("the hub listens", () => hub.printed[0])]);
});

after(async () => {
  await Promise.all([browser?.close(), ...children.map(stop)]);
  rmSync(folder, { recursive: true });
});

test("an operator adds two hosts and gives them every kind of order", async () => {
  const { page, faults } = await signIn(tokenIn("hub"));
  const [dialog, bar] = [page.getByRole("dialog"), page.getByRole("toolbar")];
  const [drawer, outcome] = [page.getByRole("complementary"), page.getByLabel("Outcome")];
  const row = (name: string) => page.getByRole("row").filter({ hasText: name });
  await shows(page, "No hosts yet");

  const hosts: Started[] = [];
  for (const name of ["north", "south"]) {
    await press(page, "Add host");
    await dialog.getByLabel("Name").fill(name);
    await press(dialog, "Add");
    const WORLDKEEP_FLEET_TOKEN = await page.getByLabel("Host's token").textContent();
    await press(dialog, "Done");
    const serve = [WORLDKEEP, "serve", "--json", "--data", name, "--listen", "127.0.0.1:0"];
    const flags = ["--fleet", hubUrl(), "--countdown", "0s"];
    hosts.push(new Started(["supervise", ...flags, "--", ...serve], { WORLDKEEP_FLEET_TOKEN }));
  }
  for (const name of ["north", "south"]) await shows(row(name), /Running.*\d MB/);
  const north = async (...args: string[]) => {
    const to = ["--server", hosts[0]!.printed.at(-1)!.http!, "--token", tokenIn("north")];
    return JSON.parse((await run(WORLDKEEP, ["--json", ...args, ...to])).stdout);
  };
  await north("publish", "bank", "--example", "bank");
  await north("call", "bank", "seed", "2", "100");

  await page.getByLabel("Select every host shown").check();
  await press(bar, "Broadcast");
  await dialog.getByLabel("Message").fill(HOSTILE);
  await press(dialog, "Send");
  await shows(outcome, `“${HOSTILE_SHOWN}”2 of 2 hosts done`);
  await press(bar, "Thresholds");
  await dialog.getByLabel("Memory limit").fill("4GB");
  await press(dialog, "Set");
  await shows(row("south"), "of 4 GB");
  await press(bar, "Back up");
  await press(dialog, "Back up");
  await shows(outcome, "Back up2 of 2 hosts done");

  await north("call", "bank", "transfer", "0", "1", "30");
  await press(page, "north");
  await shows(drawer, "Back up: backed up");
  await press(drawer, "Restore");
  await dialog.getByLabel("Type the host's name").fill("south");
  await press(dialog, "Restore");
  await shows(dialog, "That is not “north”");
  await dialog.getByLabel("Type the host's name").fill("north");
  await press(dialog, "Restore");
  await shows(outcome, /^Restore .*1 of 1 host done/);
  assert.deepEqual((await north("sql", "bank", "SELECT balance FROM account")).rows, [
    [100],
    [100],
  ]);

  await press(bar, "Restart");
  await press(dialog, "Restart");
  await shows(page.getByLabel("Rolling restart"), "Finished2 of 2 hosts");
  assert.deepEqual(
    hosts.map(({ printed }) => printed.length),
    [3, 2],
  );

  await press(drawer, "Revoke token");
  await press(dialog, "Revoke");
  await shows(row("north"), "Revoked");
  await press(drawer, "Remove");
  await press(dialog, "Remove");
  await drawer.waitFor({ state: "hidden" });
  await shows(page.getByLabel("Online"), "1of 1 host");
  assert.equal((await north("list")).length, 1);
  assert.deepEqual(faults(), []);
  await page.close();
});

test("200 hosts can be searched and sorted, and what they write stays text", async () => {
  for (let at = 0; at < 200; at++) {
    const { token } = await post("/v1/fleet/hosts", { name: `many-${at}` });
    const alerts = [{ time_ms: Date.now(), kind: HOSTILE, text: HOSTILE }];
    const backups = [{ time_ms: 0, name: HOSTILE, bytes: 1 }];
    const odd = { halted_for: HOSTILE, profile: HOSTILE, alerts, backups };
    const status = { players: at, ...(at === 77 ? odd : {}) };
    await post(
      "/v1/fleet/report",
      { version: 1, run: "one", status, order: { key: "busy" } },
      token,
    );
  }
  const { page, faults } = await signIn((await post("/v1/tokens", { role: "read-only" })).token);
  const rows = page.locator("tbody tr");
  await press(page, "Players");
  await shows(rows.first(), "many-199");
  await page.getByLabel("Find a host").fill("MANY-7");
  assert.equal(await rows.count(), 11);
  await press(page, "many-77");
  await shows(page.getByLabel("Alerts"), HOSTILE_SHOWN);
  assert.equal(await page.locator("#forged, img[src=x]").count(), 0);
  assert.equal(await page.getByRole("button", { name: /Restart|Restore|Add host/ }).count(), 0);

  await stop(hub.child);
  await shows(page, "Link lost");
  assert.deepEqual(faults(), []);
});
