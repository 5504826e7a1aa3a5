// A bad network on loopback: a relay to one TCP or UDP port that delays, stalls or cuts.

import { type Socket as UdpSocket, createSocket } from "node:dgram";
import { once } from "node:events";
import { type AddressInfo, type Socket, connect, createServer } from "node:net";

const LOOPBACK = "127.0.0.1";

/** Up is from the client to the server. */
export type Direction = "up" | "down";

/** One direction of the link. It keeps order, whatever the delay does meanwhile. */
class Lane {
  delayMs = 0;
  swallowing = false;
  private waiting: { due: number; deliver: () => void }[] = [];
  private timer?: NodeJS.Timeout;

  carry(deliver: () => void): void {
    this.waiting.push({ due: performance.now() + this.delayMs, deliver });
    this.flush();
  }

  flush(): void {
    clearTimeout(this.timer);
    while (!this.swallowing && this.waiting[0]) {
      const left = this.waiting[0].due - performance.now();
      if (left > 0) {
        this.timer = setTimeout(() => this.flush(), left);
        return;
      }
      this.waiting.shift()!.deliver();
    }
  }

  forget(): void {
    clearTimeout(this.timer);
    this.waiting = [];
  }
}

export class Link {
  /** Where clients connect, as `host:port`. */
  address = "";
  private readonly lanes = { up: new Lane(), down: new Lane() };
  private isCut = false;
  private readonly streams = new Set<Socket>();
  private readonly peers = new Map<number, UdpSocket>();
  private stopListening = () => {};

  /** A relay to `target`, which is `host:port` or a URL. Only its port counts. */
  static async open(kind: "tcp" | "udp", target: string): Promise<Link> {
    const link = new Link();
    const port = Number(target.split(":").at(-1));
    link.address = `${LOOPBACK}:${await (kind === "tcp" ? link.tcp(port) : link.udp(port))}`;
    return link;
  }

  /** Delays each direction by this much. */
  delay(ms: number): void {
    for (const lane of Object.values(this.lanes)) lane.delayMs = ms;
  }

  /** Lets nothing through one way. `restore` delivers what was swallowed, and `cut` loses it. */
  swallow(direction: Direction): void {
    this.lanes[direction].swallowing = true;
  }

  /** Loses all that is under way. TCP connections are reset, and UDP goes silent. */
  cut(): void {
    this.isCut = true;
    for (const lane of Object.values(this.lanes)) lane.forget();
    for (const stream of this.streams) stream.destroy();
  }

  /** Undoes `swallow` and `cut`. */
  restore(): void {
    this.isCut = false;
    for (const lane of Object.values(this.lanes)) {
      lane.swallowing = false;
      lane.flush();
    }
  }

  close(): void {
    this.cut();
    this.stopListening();
    for (const peer of this.peers.values()) peer.close();
  }

  private async tcp(port: number): Promise<number> {
    const listener = createServer({ noDelay: true }, (client) => {
      if (this.isCut) return void client.destroy();
      const server = connect({ port, host: LOOPBACK, noDelay: true });
      this.join(client, server, this.lanes.up);
      this.join(server, client, this.lanes.down);
    });
    await once(listener.listen(0, LOOPBACK), "listening");
    this.stopListening = () => listener.close();
    return (listener.address() as AddressInfo).port;
  }

  private join(from: Socket, to: Socket, lane: Lane): void {
    this.streams.add(from);
    from.on("data", (bytes) => lane.carry(() => to.writable && to.write(bytes)));
    // Every error is followed by a close, which is passed on.
    from.on("error", () => {});
    from.on("close", () => {
      this.streams.delete(from);
      if (!this.isCut) lane.carry(() => to.end());
    });
  }

  private async udp(port: number): Promise<number> {
    const front = createSocket("udp4");
    const pass = (lane: Lane, send: () => void) => this.isCut || lane.carry(send);
    front.on("message", (bytes, client) => {
      // Each client has a socket of its own towards the server, as behind a NAT.
      let peer = this.peers.get(client.port);
      if (!peer) {
        peer = createSocket("udp4").bind(0, LOOPBACK);
        peer.on("message", (answer) =>
          pass(this.lanes.down, () => front.send(answer, client.port, LOOPBACK)),
        );
        this.peers.set(client.port, peer);
      }
      pass(this.lanes.up, () => peer.send(bytes, port, LOOPBACK));
    });
    await once(front.bind(0, LOOPBACK), "listening");
    this.stopListening = () => front.close();
    return front.address().port;
  }
}
