// Loading a module's WebAssembly file.

import type { ModuleSource } from "../api.js";

export async function loadModule(source: ModuleSource): Promise<never> {
  throw new Error(`this build cannot predict with a module given as ${typeof source}`);
}
