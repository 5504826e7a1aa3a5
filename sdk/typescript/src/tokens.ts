// Places to keep a token, so that a guest is the same player next time.

import { importFromNode } from "./host.js";

export interface TokenStore {
  load(): string | null | undefined | Promise<string | null | undefined>;
  save(token: string): void | Promise<void>;
}

/** In `localStorage`. Give `sessionStorage` to make each tab a player of its own. */
export function browserTokenStore(
  key = "worldkeep.token",
  storage?: { getItem(key: string): string | null; setItem(key: string, value: string): void },
): TokenStore {
  return {
    load: () => (storage ?? localStorage).getItem(key),
    save: (token) => (storage ?? localStorage).setItem(key, token),
  };
}

interface Files {
  readFileSync(path: string, encoding: "utf8"): string;
  writeFileSync(path: string, text: string, options: { mode: number; flush: boolean }): void;
  mkdirSync(path: string, options: { recursive: true }): void;
  renameSync(from: string, to: string): void;
}

/** In a file that only its owner may read. For Node. */
export function fileTokenStore(path: string): TokenStore {
  let files: Files;
  return {
    async load() {
      files = await importFromNode<Files>("node:fs");
      try {
        return files.readFileSync(path, "utf8").trim();
      } catch (error) {
        if ((error as { code?: string }).code !== "ENOENT") throw error;
      }
    },
    // After a load it waits for nothing, so a program may exit as soon as it is welcomed.
    async save(token) {
      files ??= await importFromNode<Files>("node:fs");
      files.mkdirSync(path.replace(/[^/\\]*$/, "") || ".", { recursive: true });
      const draft = `${path}.${Math.random().toString(36).slice(2)}`;
      files.writeFileSync(draft, `${token}\n`, { mode: 0o600, flush: true });
      files.renameSync(draft, path);
    },
  };
}
