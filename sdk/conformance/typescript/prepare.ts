// Bundles the driver once, so that none of its many processes has to compile TypeScript.

import { join } from "node:path";
import { build } from "esbuild";
import { ROOT } from "../../../tests/web/server.ts";

export async function bundleDriver(): Promise<string[]> {
  const outfile = join(ROOT, "target/conformance-typescript.mjs");
  const entryPoints = [join(import.meta.dirname, "driver.ts")];
  const alias = { worldkeep: join(ROOT, "sdk/typescript/src/index.ts") };
  await build({ entryPoints, outfile, alias, bundle: true, format: "esm", platform: "node" });
  return [process.execPath, outfile];
}
