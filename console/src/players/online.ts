// The connections to a world, each with a way to kick or ban its player.

import { Fault, button, card, fill, h, select, setText } from "../dom.js";
import { count, duration, whole } from "../format.js";
import { figureTable } from "../sheet.js";
import { repeat } from "../tasks.js";
import type { View } from "../world.js";
import { actionForm } from "./form.js";

interface Player {
  connection: number;
  identity: string;
  role: string;
  address: string;
  connected_s: number;
}

/** The most that the server gives at once. */
const PAGE_PLAYERS = 10_000;
const PLAYERS_SHOWN = 100;
const TERMS: [expires: string, label: string][] = [
  ["1h", "For an hour"],
  ["1d", "For a day"],
  ["7d", "For a week"],
  ["", "For good"],
];

export const online: View = ({ api, user }, signal) => {
  let [players, drawn] = [[] as Player[], undefined as string | undefined];
  let ages: HTMLElement[] = [];
  const [fault, status, list] = [new Fault(), h("span", "faint status"), h("div", "listing")];
  const asking = h("div");
  const placeholder = "Identity or address";
  const search = h("input", { type: "search", ariaLabel: "Search", placeholder, oninput: draw });

  /** Asks for a reason, which also keeps a stray click from doing harm. */
  function ask(deed: "Kick" | "Ban", { identity, address }: Player): void {
    const reason = h("input", { ariaLabel: "Reason", placeholder: "Reason, which they are told" });
    const targets = [identity, address].map((it) => [it, it] as const);
    const [target, term] = [select("Target", targets, () => {}), select("Term", TERMS, () => {})];
    const work = async () => {
      const body = { target: target.value, reason: reason.value || null };
      let outcome = `Banned ${body.target} from every world.`;
      if (deed === "Ban") {
        await api.server.post("/v1/bans", { ...body, expires: term.value || null });
      } else {
        const kick = { ...body, world: api.name };
        const { kicked } = await api.server.post<{ kicked: number }>("/v1/kick", kick);
        outcome = `Closed ${count(kicked, "connection")} of ${body.target}.`;
      }
      form.querySelector(".bar")!.remove();
      return outcome;
    };
    const cancel = button("Cancel", () => fill(asking), "quiet");
    const form = actionForm(`${deed} now`, work, target, deed === "Ban" && term, reason, cancel);
    fill(asking, form);
    reason.focus();
  }

  function row(player: Player, at: number): (Node | string)[] {
    const isSelf = player.identity === user.identity;
    const deeds = isSelf || user.role === "read-only" ? [] : (["Kick", "Ban"] as const);
    const buttons = deeds.map((deed) => button(deed, () => ask(deed, player)));
    const actions = h("span", "faint deeds", isSelf && "You", ...buttons);
    return [h("code", "", player.identity), player.role, player.address, ages[at]!, actions];
  }

  function draw(): void {
    const wanted = search.value.trim().toLowerCase();
    const found = players.filter((it) => `${it.identity} ${it.address}`.includes(wanted));
    const shown = found.slice(0, PLAYERS_SHOWN);
    // A button that is replaced between press and release loses its click.
    const now = shown.map((it) => `${it.connection} ${it.identity}`).join() || `${players.length}`;
    if (now !== drawn) {
      ages = shown.map(() => h("span"));
      const columns = ["Identity", "Role", "Address", "Online for", ""];
      const blank = h("p", "blank", players.length ? "Nobody matches." : "Nobody is online.");
      fill(list, shown.length ? figureTable(columns, shown.map(row)) : blank);
    }
    drawn = now;
    shown.forEach(({ connected_s: s }, at) => setText(ages[at]!, s ? duration(s * 1e6) : "0 s"));
    const part = shown.length < players.length ? `${whole(shown.length)} of ` : "";
    setText(status, part + count(players.length, "connection"));
  }

  repeat(signal, 2000, fault.show, async () => {
    let all: Player[] = [];
    for (let after: number | null = 0; after !== null;) {
      const query = `world=${encodeURIComponent(api.name)}&limit=${PAGE_PLAYERS}&after=${after}`;
      const page: { players: Player[]; next: number | null } = await api.server.json(
        `/v1/players?${query}`,
        { signal },
      );
      [all, after] = [all.concat(page.players), page.next];
    }
    players = all;
    draw();
  });
  return card("Online", h("div", "bar", search, status), fault.element, asking, list);
};
