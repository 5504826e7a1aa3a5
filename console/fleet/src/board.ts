// The whole page once signed in. The address names the host that is open, as `#/NAME`.

import type { Api } from "../../src/api.js";
import { button, fill, h, messageOf, select, setText } from "../../src/dom.js";
import { bytes, count, whole } from "../../src/format.js";
import { Turns, repeat } from "../../src/tasks.js";
import { Actions } from "./actions.js";
import { drawer } from "./drawer.js";
import { ordersNotice, rolloutNotice } from "./notices.js";
import { HostTable } from "./table.js";
import type { Fleet, Host, Order } from "./view.js";
import { isOpen, needsAttention } from "./wording.js";

const REFRESH_MS = 1000;
/** A rolling restart that has ended is shown for this long after it began. */
const ROLLOUT_SHOWN_MS = 86_400_000;

const FILTERS: [label: string, admits: (host: Host, now: number) => boolean][] = [
  ["All hosts", () => true],
  ["Needing attention", needsAttention],
  ["Online", ({ link }) => link === "online"],
  ["Not online", ({ link }) => link !== "online"],
];

function tile(label: string) {
  const [figure, note] = [h("b"), h("small")];
  const element = h("section", { className: "card", ariaLabel: label }, label, figure, note);
  const show = (text: string, about: string, tone = "") => {
    setText(figure, text);
    setText(note, about);
    figure.className = tone;
  };
  return { element, show };
}

function totals() {
  const tiles = [tile("Online"), tile("Need attention"), tile("Players"), tile("Memory")] as const;
  const show = ({ hosts, now_ms }: Fleet) => {
    const online = hosts.filter(({ link }) => link === "online").map(({ status }) => status!);
    const troubled = hosts.filter((host) => needsAttention(host, now_ms));
    const counted = online.filter(({ players }) => players !== null);
    const players = counted.reduce((sum, status) => sum + status.players!, 0);
    const memory = online.reduce((sum, status) => sum + status.memory_bytes, 0);
    const names = troubled.map(({ name }) => name).join(", ") || "all is well";
    tiles[0].show(whole(online.length), `of ${count(hosts.length, "host")}`);
    tiles[1].show(whole(troubled.length), names, troubled.length ? "warn" : "");
    tiles[2].show(whole(players), `on ${count(counted.length, "host")}`);
    tiles[3].show(bytes(memory), "in use by servers");
  };
  return { element: h("div", "tiles", ...tiles.map(({ element }) => element)), show };
}

export function board(api: Api, role: string, signal: AbortSignal, signOut: () => void) {
  let fleet: Fleet | undefined;
  let opened: ReturnType<typeof drawer> | undefined;
  let followed: { batch: string; orders: Order[] } | undefined;
  let dismissed: number | undefined;

  const turns = new Turns(signal);
  const restart = () => repeat(turns.next(), REFRESH_MS, showLink, refresh);
  const changed = (batch?: string) => {
    if (batch) followed = { batch, orders: [] };
    restart();
  };
  const isOnline = (name: string) =>
    fleet?.hosts.find((host) => host.name === name)?.link === "online";
  const actions = role === "read-only" ? undefined : new Actions(api, isOnline, changed);
  const tiles = totals();
  const table = new HostTable((name) => (location.hash = `/${name}`), draw);
  const search = h("input", { type: "search", placeholder: "Find a host", oninput: draw });
  const filter = select(
    "Show",
    FILTERS.map(([label]) => [label, label]),
    draw,
  );
  const rollout = rolloutNotice(actions && (() => actions.cancelRollout()), (id) => {
    dismissed = id;
    draw();
  });
  const outcome = ordersNotice(() => outcome.show((followed = undefined)));
  const chosen = h("span", "faint push");
  const bulk = (
    [
      ["Broadcast", "broadcast"],
      ["Back up", "backUp"],
      ["Thresholds", "setThresholds"],
      ["Restart", "restart"],
    ] as const
  ).flatMap(([label, deed]) => (actions ? button(label, () => actions[deed](table.selected)) : []));
  const side = h("aside", { className: "pane drawer", ariaLabel: "Host", hidden: true });
  const link = h("span", { className: "state", role: "status", ariaLabel: "Link" });
  const banner = h("div", { className: "banner", role: "alert", hidden: true });

  function showLink(error?: unknown): void {
    banner.hidden = error === undefined;
    link.classList.toggle("lost", !banner.hidden);
    setText(link, banner.hidden ? "Connected" : "Link lost");
    if (error)
      setText(banner, `${messageOf(error)} What you see may be out of date. Hosts carry on.`);
  }

  function draw(): void {
    if (!fleet) return;
    const { hosts, now_ms: now, rollout: last } = fleet;
    const [text, [, admits]] = [search.value.trim().toLowerCase(), FILTERS[filter.selectedIndex]!];
    const shown = hosts.filter(
      (host) => host.name.toLowerCase().includes(text) && admits(host, now),
    );
    table.show(shown, now, opened?.name, hosts.length ? "No host matches." : "No hosts yet.");
    tiles.show(fleet);
    const isNews = last && last.id !== dismissed && now - last.started_ms < ROLLOUT_SHOWN_MS;
    rollout.show(last && (isNews || last.state === "running") ? last : undefined);
    const { length } = table.selected;
    setText(chosen, length ? `${whole(length)} selected` : "");
    for (const element of bulk) element.disabled = length === 0;
  }

  async function refresh(): Promise<void> {
    const get = <T>(path: string) => api.json<T>(`/v1/fleet${path}`, { signal });
    const { hosts, now_ms } = (fleet = await get<Fleet>(""));
    const name = hosts.find(({ name }) => location.hash === `#/${name}`)?.name;
    const host = name === undefined ? undefined : await get<Host>(`/hosts/${name}`);
    if (opened?.name !== name) {
      opened = host && drawer(host.name, actions, () => (location.hash = ""));
      fill(side, ...(opened?.parts ?? []));
      side.hidden = !opened;
    }
    if (host) opened?.show(host, now_ms);
    draw();
    const given = followed;
    if (given && (!given.orders.length || given.orders.some(isOpen))) {
      given.orders = await get<Order[]>(`/batches/${given.batch}`);
      outcome.show(followed?.orders.length ? followed.orders : undefined);
    }
  }

  search.ariaLabel = search.placeholder;
  addEventListener("hashchange", restart, { signal });
  restart();

  const header = h(
    "header",
    "",
    h("h1", "brand", h("img", { src: "icon.svg", alt: "" }), "Worldkeep", h("span", "", "Fleet")),
    link,
    actions && button("Add host", () => actions.add(), "primary"),
    h("span", "tag", role),
    button("Sign out", () => signOut(), "quiet"),
  );
  const bar = h("div", { className: "bar", role: "toolbar" }, search, filter, chosen, ...bulk);
  const page = h(
    "div",
    "page",
    tiles.element,
    rollout.element,
    bar,
    table.element,
    outcome.element,
  );
  return h("main", "fleet", header, banner, h("div", "floor", page, side));
}
