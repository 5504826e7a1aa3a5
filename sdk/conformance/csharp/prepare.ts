// Generates the C# driver's bindings, and builds it.

import { join } from "node:path";
import { ROOT, WORLDKEEP, run } from "../../../tests/web/server.ts";

export async function buildDriver(wasm: string): Promise<string[]> {
  const dotnet = join(ROOT, "scripts/dotnet");
  const work = join(ROOT, "target/dotnet");
  const how = ["--lang", "csharp", "--namespace", "Conformance"];
  await run(WORLDKEEP, ["generate", ...how, "--out", join(work, "conformance"), wasm]);
  await run(dotnet, ["build", import.meta.dirname]).catch((error: { stdout: string }) => {
    throw new Error(`the C# driver does not build:\n${error.stdout}`, { cause: error });
  });
  return [dotnet, join(work, "build/bin/Driver/debug/Driver.dll")];
}
