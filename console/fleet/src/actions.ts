// All that an operator can do, each with its question.

import type { Api } from "../../src/api.js";
import { type Child, h } from "../../src/dom.js";
import { count } from "../../src/format.js";
import { ask, field } from "./dialog.js";
import type { Deed, Status, Thresholds } from "./view.js";
import { THRESHOLDS, quoted, when } from "./wording.js";

const NAMES_SHOWN_MAX = 8;

function whom(hosts: string[]): string {
  return hosts.length === 1 ? hosts[0]! : count(hosts.length, "host");
}

function some(hosts: string[]): string {
  const more = hosts.length - NAMES_SHOWN_MAX;
  return hosts.slice(0, NAMES_SHOWN_MAX).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

export class Actions {
  constructor(
    private readonly api: Api,
    private readonly isOnline: (host: string) => boolean,
    /** Called after each change, with the batch of any orders that it gave. */
    private readonly changed: (batch?: string) => void,
  ) {}

  private async send<T>(method: string, path: string, body?: object): Promise<T> {
    const init = { method, body: JSON.stringify(body) };
    const answer = await this.api.json<T & { batch?: string }>(`/v1/fleet${path}`, init);
    this.changed(path === "/orders" ? answer.batch : undefined);
    return answer;
  }

  private list(hosts: string[]): Child[] {
    const away = hosts.filter((host) => !this.isOnline(host));
    const warning = `Not online: ${some(away)}. An order waits for its host, and then expires.`;
    return [
      hosts.length > 1 && h("p", "faint", some(hosts)),
      away.length > 0 && h("p", "warn", warning),
    ];
  }

  private order(hosts: string[], order: Deed): Promise<unknown> {
    return this.send("POST", "/orders", { hosts, order });
  }

  /** With a name, it gives that revoked host a new token. */
  add(name = ""): void {
    const { input, element } = field("Name", "eu-west-1");
    input.value = name;
    const act = async () => {
      const body = { name: input.value.trim() };
      const { token } = await this.send<{ token: string }>("POST", "/hosts", body);
      const command = `worldkeep supervise --fleet ${location.origin} --fleet-token-file FILE -- COMMAND`;
      ask({
        title: `The token of ${body.name}`,
        verb: "Done",
        body: [
          h("p", "", "It is shown only once. Put it in a file on the host:"),
          h("pre", { className: "code", ariaLabel: "Host's token" }, token),
          h("p", "", "Then start the supervisor like this:"),
          h("pre", "code", command),
        ],
      });
    };
    ask({ title: name ? "Make a new token" : "Add a host", body: [element], verb: "Add", act });
  }

  revoke(name: string): void {
    ask({
      title: `Revoke ${name}?`,
      body: [h("p", "", "Its token ends at once. Its server keeps running, under its supervisor.")],
      verb: "Revoke",
      isRisky: true,
      act: () => this.send("DELETE", `/hosts/${encodeURIComponent(name)}/token`),
    });
  }

  remove(name: string): void {
    ask({
      title: `Remove ${name}?`,
      body: [h("p", "", "The hub forgets the host and its orders. Nothing on the host changes.")],
      verb: "Remove",
      isRisky: true,
      act: () => this.send("DELETE", `/hosts/${encodeURIComponent(name)}`),
    });
  }

  broadcast(hosts: string[]): void {
    const { input, element } = field("Message", "Double experience until midnight");
    ask({
      title: `Broadcast to ${whom(hosts)}`,
      body: [...this.list(hosts), element],
      verb: "Send",
      act: () => this.order(hosts, { do: "broadcast", text: input.value }),
    });
  }

  backUp(hosts: string[]): void {
    ask({
      title: `Back up ${whom(hosts)}?`,
      body: [...this.list(hosts), h("p", "", "Players stay connected.")],
      verb: "Back up",
      act: () => this.order(hosts, { do: "backup" }),
    });
  }

  setThresholds(hosts: string[], present: Thresholds = {}): void {
    const fields = THRESHOLDS.map(([key, label, example]) => {
      const { input, element } = field(label, example, false);
      input.value = present[key] ?? "";
      return { key, input, element };
    });
    const act = () => {
      const values = fields.map(({ key, input }) => [key, input.value.trim()] as const);
      const changed = values.filter(([key, value]) => value && value !== present[key]);
      return this.order(hosts, { do: "set_thresholds", thresholds: Object.fromEntries(changed) });
    };
    const hint = h("p", "faint", "An empty field leaves its threshold as it is.");
    const body = [...this.list(hosts), ...fields.map(({ element }) => element), hint];
    ask({ title: `Thresholds of ${whom(hosts)}`, body, verb: "Set", act });
  }

  restart(hosts: string[]): void {
    const isRolling = hosts.length > 1;
    const how = isRolling
      ? "One at a time, in this order, each once the one before is healthy. The first failure stops it."
      : "Players get a countdown, and the world is saved and backed up first.";
    ask({
      title: `Restart ${whom(hosts)}?`,
      body: [...this.list(hosts), h("p", "", how)],
      verb: "Restart",
      isRisky: true,
      act: () =>
        isRolling ? this.send("POST", "/rollout", { hosts }) : this.order(hosts, { do: "restart" }),
    });
  }

  restore(host: string, backup: Status["backups"][number]): void {
    const { input, element } = field("Type the host's name to confirm", host);
    const taken = ` as it was at ${when(backup.time_ms)}. Players lose what they have done since.`;
    const act = async () => {
      if (input.value.trim() !== host) throw new Error(`That is not “${host}”.`);
      await this.order([host], { do: "restore", backup: backup.name });
    };
    ask({
      title: `Restore ${host}?`,
      body: [
        h("code", "", quoted(backup.name)),
        h("p", "", "The server stops, and starts again with its world", taken),
        element,
      ],
      verb: "Restore",
      isRisky: true,
      act,
    });
  }

  cancelOrder(id: number): void {
    ask({
      title: "Withdraw this order?",
      body: [h("p", "", "The host has not yet taken it.")],
      verb: "Withdraw",
      act: () => this.send("DELETE", `/orders/${id}`),
    });
  }

  cancelRollout(): void {
    ask({
      title: "Stop the rolling restart?",
      body: [h("p", "", "A host that has begun its restart finishes it. The rest are left alone.")],
      verb: "Stop",
      act: () => this.send("DELETE", "/rollout"),
    });
  }
}
