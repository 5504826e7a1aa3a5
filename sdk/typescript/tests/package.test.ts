// The package as a user gets it: packed, installed, checked strictly and run.

import assert from "node:assert/strict";
import {
  cpSync,
  mkdtempSync,
  readFileSync,
  readdirSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, run } from "../../../tests/web/server.ts";
import { startDeeds } from "./stage.ts";

const program = (url: string, wasm: string) => `
import { fileTokenStore } from "worldkeep";
import { connect } from "./world.js";

const client = connect({ url: "${url}", world: "deeds", tokenStore: fileTokenStore("saved/token") });
await client.subscribe({ table: "body" }).ready;
await client.predict(${JSON.stringify(wasm)});
const result = client.call.act({ tag: "Walk", value: 2 });
const x: number | undefined = client.tables.body.by.id.find(1)?.x;
console.log(x, (await result).status, client.identity);
client.close();

export function mistakes() {
  // @ts-expect-error
  client.call.act({ tag: "Walk", value: "2" });
  // @ts-expect-error
  client.subscribe({ table: "nobody" });
  // @ts-expect-error
  client.tables.item.by.byKind.filter("heavy");
}
`;

test("the packed package installs, type-checks and plays", async (t) => {
  const { server, wasm, publish } = await startDeeds();
  const cwd = mkdtempSync(join(tmpdir(), "worldkeep-"));
  t.after(() => server.dispose().finally(() => rmSync(cwd, { recursive: true })));
  await publish("deeds");
  const npm = (...args: string[]) =>
    run("npm", [...args, "--offline", "--no-audit", "--no-update-notifier"], { cwd });
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
  await npm("pack", join(ROOT, "sdk/typescript"));
  await npm("install", `./${readdirSync(cwd).find((name) => name.endsWith(".tgz"))}`);
  symlinkSync(join(ROOT, "node_modules/ws"), join(cwd, "node_modules/ws"));
  const types = readFileSync(join(cwd, "node_modules/worldkeep/dist/api.d.ts"), "utf8");
  assert.doesNotMatch(types, /[:<|,] ?any\b/);

  for (const kind of ["js", "d.ts"])
    cpSync(join(import.meta.dirname, `generated/deeds.${kind}`), join(cwd, `world.${kind}`));
  cpSync(join(ROOT, "sdk/conformance/typescript/world.ts"), join(cwd, "every-type.ts"));
  writeFileSync(join(cwd, "main.ts"), program(server.addresses.http, wasm));
  const flags =
    "--strict --exactOptionalPropertyTypes --noUnusedLocals --skipDefaultLibCheck --module nodenext --target es2022";
  await run(
    join(ROOT, "node_modules/.bin/tsc"),
    [...flags.split(" "), "main.ts", "every-type.ts"],
    { cwd },
  );

  const play = async () => (await run(process.execPath, ["main.js"], { cwd })).stdout;
  const first = await play();
  assert.match(first, /^2 committed [0-9a-f]{32}\n$/);
  assert.equal(await play(), first.replace("2", "4"));
  assert.equal(statSync(join(cwd, "saved/token")).mode & 0o777, 0o600);
});
