// The Players view, with real clients at the other end.

import assert from "node:assert/strict";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { connect } from "worldkeep";
import { until } from "../../tests/web/server.js";
import { HOSTILE, HOSTILE_SHOWN, Stage, shows } from "./stage.js";

const stage = new Stage();

function enter(t: TestContext, world: string, token?: string) {
  const client = connect({ url: stage.server.addresses.http, world, token });
  const heard: string[] = [];
  client.onAnnouncement(({ text }) => heard.push(text));
  client.onStatus(() => {});
  t.after(() => client.close());
  return { client, heard };
}

test("an operator broadcasts, kicks, bans and lifts a ban, and the log has it all", async (t) => {
  const [{ world }, other] = [await stage.publish("bank"), await stage.publish("bank")];
  const [ada, bo, far] = [enter(t, world), enter(t, world), enter(t, other.world)];
  const [adaId, boId, farId] = await Promise.all([ada, bo, far].map((it) => it.client.ready));
  const page = await stage.open(t, `/${world}/players`);
  const region = (name: string) => page.getByRole("region", { name });
  const rowOf = (id: string) => region("Online").getByRole("row").filter({ hasText: id });
  const press = (name: string) => page.getByRole("button", { name, exact: true }).click();
  await shows(rowOf(adaId!), "player127.0.0.1");
  assert.equal(await rowOf(farId!).count(), 0);
  await page.getByLabel("Search").fill(boId!.toUpperCase());
  assert.deepEqual([await rowOf(adaId!).count(), await rowOf(boId!).count()], [0, 1]);
  await page.getByLabel("Search").fill("");

  await page.getByLabel("Message").fill("x".repeat(5000));
  await press("Send");
  await shows(region("Broadcast").getByRole("alert"), "the limit is 4096");
  await page.getByLabel("Message").fill(HOSTILE);
  await press("Send");
  await shows(region("Broadcast"), /Sent to \d connections/);
  await page.getByLabel("Audience").selectOption("To every world");
  await page.getByLabel("Message").fill("Hello, all");
  await press("Send");
  await until("all have heard", () => [ada, far].every((it) => it.heard.includes("Hello, all")));
  assert.deepEqual([ada.heard, far.heard], [[HOSTILE, "Hello, all"], ["Hello, all"]]);

  await rowOf(adaId!).getByRole("button", { name: "Kick" }).click();
  await page.getByLabel("Reason").fill("be <b id=forged>kind");
  await press("Kick now");
  await shows(region("Online"), `Closed 1 connection of ${adaId}`);
  await until("she is kicked", () => ada.client.status === "rejected");
  assert.match(ada.client.reason!, /be <b id=forged>kind/);
  await rowOf(adaId!).waitFor({ state: "detached" });

  await rowOf(boId!).getByRole("button", { name: "Ban" }).click();
  await page.getByLabel("Reason").fill("<img src=x> spam");
  assert.equal(await page.getByLabel("Term").inputValue(), "1h");
  await page.getByLabel("Term").selectOption("For a week");
  await press("Ban now");
  await shows(region("Bans"), `${boId}<img src=x> spam`);
  const [{ created, expires }] = await stage.send("GET", "/v1/bans");
  assert.equal(Math.round((expires - created) / 86_400e6), 7);
  await assert.rejects(enter(t, world, bo.client.token).client.ready, /spam/);
  await shows(region("Audit log"), HOSTILE_SHOWN);
  if (process.env.SCREENSHOTS) {
    await rowOf(await enter(t, world).client.ready)
      .getByRole("button", { name: "Ban" })
      .click();
    await page.screenshot({ path: join(process.env.SCREENSHOTS, "console-players.png") });
  }

  await press("Lift");
  await shows(region("Bans"), "Nobody is banned.");
  assert.equal(await enter(t, world, bo.client.token).client.ready, boId);
  await shows(region("Audit log"), /httpunban.*httpban.*httpkick.*httpbroadcast.*limit is 4096/);
});

test("a read-only token sees who is online, and no more", async (t) => {
  const { world } = await stage.publish("bank");
  const identity = await enter(t, world).client.ready;
  const { token } = await stage.send("POST", "/v1/tokens", { role: "read-only", name: "guest" });
  const page = await stage.open(t, `/${world}/players`, token);
  await shows(page.getByRole("region", { name: "Online" }), identity);
  const main = page.getByRole("main");
  const counts = (["region", "button", "alert"] as const).map((it) => main.getByRole(it).count());
  assert.deepEqual(await Promise.all(counts), [1, 0, 0]);
});
