// What differs between browsers and Node.

/** Imports a module that only Node has. The name is a variable so that bundlers leave it alone. */
export function importFromNode<T>(name: string): Promise<T> {
  return import(/* @vite-ignore */ /* webpackIgnore: true */ name);
}

export async function findWebSocket(): Promise<typeof WebSocket> {
  if (typeof WebSocket === "function") return WebSocket;
  try {
    return (await importFromNode<{ WebSocket: typeof WebSocket }>("ws")).WebSocket;
  } catch (cause) {
    throw new Error("there is no WebSocket here; use Node 22, or install the package `ws`", {
      cause,
    });
  }
}

/** The address of a server's WebSocket, from that of its HTTP port. */
export function socketAddress(server: string | URL | undefined): string {
  const given = server ?? globalThis.location?.origin;
  if (!given) throw new TypeError("give the server's address as `url`");
  const url = new URL(String(given).includes("://") ? given : `http://${given}`);
  if (!/^(http|ws)s?:$/.test(url.protocol))
    throw new TypeError(`${url.protocol} is not http, https, ws or wss`);
  const folder = url.pathname.replace(/\/(v1\/connect)?$/, "");
  return `${url.protocol.replace("http", "ws")}//${url.host}${folder}/v1/connect`;
}
