// A server that says exactly what a test tells it to, over a real WebSocket.

import { once } from "node:events";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";
import { type Schema, type TableDef, type WorldTypes, type Untyped, connect } from "worldkeep";
import { type WebSocket, WebSocketServer } from "ws";
import { until } from "../../../tests/web/server.ts";
import { Writer, hex } from "../src/wire/bytes.ts";

export const bytes = (digits: string) =>
  new Uint8Array(Buffer.from(digits.replaceAll(" ", ""), "hex"));
export const sized = (digits: string) => hex(new Writer().bytes(bytes(digits)).finish());
export const text = (words: string) => hex(new Writer().text(words).finish());

export const WELCOME = "01 01 02746b 000102030405060708090a0b0c0d0e0f 32 0900000000000000 0108";

/** Notices that open a view below 10, and put a row of one table for each handle from 0. */
export function opened(view: number, table: TableDef, ...rows: string[]): string {
  const puts = rows.map((row, handle) => `08 0${handle} ${sized(sized(row))}`);
  return `05 0${view} ${text(JSON.stringify([table]))} 07 0${view} ${puts.join(" ")} 0d`;
}

export async function mock<W extends WorldTypes = Untyped>(
  t: TestContext,
  schema: Schema = { tables: [], reducers: [] },
) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  const [sockets, heard, errors] = [[] as WebSocket[], [] as string[], [] as string[]];
  server.on("connection", (socket) => {
    sockets.push(socket);
    socket.on("message", (message: Buffer) => heard.push(message.toString("hex")));
  });
  const url = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const client = connect<W>({ url, world: "w", token: "tk" }, schema);
  client.onError((error) => errors.push(error.message));
  t.after(() => {
    client.close();
    server.close();
  });
  const isHello = (message: string) => /^000[1a]/.test(message);
  let welcomes = 0;
  const stage = {
    client,
    heard,
    errors,
    send: (message: string) => sockets.at(-1)!.send(bytes(message)),
    cut: () => sockets.at(-1)!.terminate(),
    /** Waits until what has been sent has reached the client, which may not have applied it. */
    async arrived() {
      sockets.at(-1)!.ping();
      await once(sockets.at(-1)!, "pong");
    },
    /** Sends a message, and waits until the client has applied it. */
    async say(notices: string, kind = "00") {
      const before = client.bytesReceived;
      stage.send(kind + notices);
      await until("the message is applied", () => client.bytesReceived > before);
    },
    /** Waits for the next hello and answers it. */
    async welcome(more = "") {
      await until("a hello has come", () => heard.filter(isHello).length > welcomes);
      welcomes++;
      await stage.say(WELCOME + more);
    },
    hears: (digits: string) =>
      until(`${digits} is heard`, () =>
        heard.some((it) => it.includes(digits.replaceAll(" ", ""))),
      ),
  };
  return stage;
}
