// Runs the scenario against one server, each case for all drivers side by side.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Server, buildModule } from "../../tests/web/server.ts";
import { buildDriver } from "./csharp/prepare.ts";
import { OPERATOR_CASES } from "./operator.ts";
import { CASES, type Case } from "./scenario.ts";
import { type Driver, Stage, type Theatre } from "./stage.ts";
import { bundleDriver } from "./typescript/prepare.ts";

const DRIVERS: Driver[] = [
  // Rust. Like the server, the driver is built by `cargo test --workspace`.
  ...(["quic", "laminar", "websocket"] as const).map((transport) => ({
    name: `rust-${transport}`,
    transport,
    predicts: true,
    prepare: async () => [`${import.meta.dirname}/../../target/debug/conformance-rust`],
  })),

  // TypeScript
  { name: "typescript", transport: "websocket", predicts: true, prepare: bundleDriver },

  // C#
  { name: "csharp", transport: "websocket", predicts: false, prepare: buildDriver },
];

/** Lets `count` parties wait for each other, and runs `action` once if any of them has waited. */
function meeting(count: number, action: () => Promise<void>) {
  const arrived = new Set<unknown>();
  let open: () => void;
  const full = new Promise<void>((resolve) => (open = resolve));
  let done: Promise<void> | undefined;
  const arrive = (party: unknown) => void (arrived.add(party).size === count && open());
  const wait = (party: unknown) => (arrive(party), (done ??= full.then(action)));
  return { arrive, wait };
}

test("the SDKs conform", { concurrency: true }, async (suite) => {
  const names = process.env.DRIVERS?.split(",");
  const drivers = DRIVERS.filter(({ name }) => names?.includes(name) ?? true);
  const cases = [...CASES, ...OPERATOR_CASES].filter(({ name }) =>
    new RegExp(process.env.CASES ?? "").test(name),
  );
  assert(drivers.length > 0 && cases.length > 0, "no driver or no case has that name");

  const first = await buildModule("conformance");
  const client = await buildModule("conformance", "--client");
  const modules = { first, client, next: await buildModule("conformance-next") };
  const commands = new Map<Driver, string[]>();
  for (const driver of drivers) commands.set(driver, await driver.prepare(first));
  const server = await Server.start();
  suite.after(() => server.dispose());
  // The server then has the module compiled for every stage.
  await server.command("publish", "first", first);

  const play = async (together: Case[]) => {
    const runs = together.flatMap((each) =>
      drivers.filter((driver) => driver.predicts || !each.predicts).map((d) => [each, d] as const),
    );
    const crash = meeting(runs.length, () => server.kill().then(() => server.launch()));
    const running = runs.map(([each, driver], party) =>
      suite.test(`${driver.name}: ${each.name}`, async () => {
        const theatre: Theatre = { server, modules, crash: () => crash.wait(party) };
        const stage = new Stage(theatre, driver, commands.get(driver)!);
        try {
          await stage.open();
          await each.run(stage);
        } finally {
          await stage.close().finally(() => crash.arrive(party));
        }
      }),
    );
    await Promise.all(running);
  };
  // Cases that lose the link mostly wait for a timeout, so they wait together.
  for (const each of cases.filter(({ group }) => !group)) await play([each]);
  await play(cases.filter(({ group }) => group === "lost link"));
  await play(cases.filter(({ group }) => group === "crash"));
});
