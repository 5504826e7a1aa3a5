// A real server with the module `deeds`, whose one reducer does each thing that prediction knows.

import { Server, buildModule } from "../../../tests/web/server.ts";

const ROWS = [
  "item VALUES (1, 'axe', 1, 5), (2, 'bow', 1, 9), (3, 'cap', 2, -4)",
  "body VALUES (1, 0, 0), (2, 4, 0), (3, 500, 0)",
  "hat VALUES (1, 0)",
  "letter VALUES (1), (2)",
];

export async function startDeeds(...flags: string[]) {
  const wasm = await buildModule("deeds");
  const server = await Server.start(...flags);
  const sql = async (world: string, body: string) => {
    const headers = { authorization: `Bearer ${server.token}` };
    const answer = await fetch(`${server.addresses.http}/v1/worlds/${world}/sql`, {
      method: "POST",
      headers,
      body,
    });
    if (!answer.ok) throw new Error(await answer.text());
  };
  const publish = async (world: string) => {
    await server.command("publish", world, wasm);
    for (const rows of ROWS) await sql(world, `INSERT INTO ${rows}`);
  };
  return { server, wasm, sql, publish };
}
