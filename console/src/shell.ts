// The frame around the views: the choice of world and view, and the state of the link.
//
// The address names both, as `#/WORLD/VIEW`. A view starts afresh when its world's module changes.

import { type Api, WorldApi } from "./api.js";
import { button, empty, fill, h, icon, messageOf, select, setOptions, setText } from "./dom.js";
import { whole } from "./format.js";
import { Link } from "./link.js";
import { map } from "./map/view.js";
import { players } from "./players/view.js";
import type { Schema } from "./schema.js";
import { Turns, repeat } from "./tasks.js";
import { backups } from "./views/backups.js";
import { logs } from "./views/logs.js";
import { overview } from "./views/overview.js";
import { reducers } from "./views/reducers.js";
import { sql } from "./views/sql.js";
import { tables } from "./views/tables.js";
import type { User, View, World } from "./world.js";

const VIEWS: [name: string, view: View, outline: string][] = [
  ["Overview", overview, "M3 12h4l3-8 4 16 3-8h4"],
  ["Map", map, "M9 4 3 6v14l6-2 6 2 6-2V4l-6 2-6-2v14m6-12v14"],
  ["Tables", tables, "M4 5h16v14H4zm0 5h16M10 10v9"],
  ["SQL", sql, "m5 7 5 5-5 5m8 0h6"],
  ["Reducers", reducers, "M13 3 5 14h6l-1 7 8-11h-6z"],
  ["Players", players, "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4 20c1-7 15-7 16 0"],
  ["Logs", logs, "M5 6h14M5 12h14M5 18h9"],
  ["Backups", backups, "M4 5h16v4H4zm1 4v10h14V9m-9 4h4"],
];

interface Listed {
  world: string;
  module?: string;
  txn?: number;
  stopped?: string;
}

export function shell(api: Api, user: User, signal: AbortSignal, signOut: () => void): HTMLElement {
  const [worldTurns, viewTurns] = [new Turns(signal), new Turns(signal)];
  let listed: Listed[] | undefined;
  let open: { edition: string; world?: World; view?: string } | undefined;
  let httpFault: string | undefined;

  const route = () => location.hash.split("/").slice(1);
  const picker = select("World", [], (name) => (location.hash = `/${name}/${route()[1] ?? ""}`));
  const links = VIEWS.map(([name, , outline]) => h("a", "", icon(outline), h("span", "", name)));
  const [title, about] = [h("h1"), h("span", "faint about")];
  const state = h("span", { className: "state", role: "status", ariaLabel: "Link" });
  const banner = h("div", { className: "banner", role: "alert", hidden: true });
  const stage = h("div", "stage");

  function showState(): void {
    const isLost = httpFault !== undefined || (open?.world?.link.isLost ?? false);
    setText(state, isLost ? "Link lost" : "Connected");
    state.classList.toggle("lost", isLost);
    banner.hidden = !isLost;
    const cause = httpFault ?? "The live link is lost.";
    setText(banner, `${cause} What you see may be out of date. Trying again…`);
  }

  function showInstead(edition: string, notice: HTMLElement): void {
    if (open?.edition === edition) return;
    worldTurns.next();
    viewTurns.next();
    open = { edition };
    fill(stage, notice);
  }

  async function openWorld({ world: name, module }: Listed): Promise<void> {
    const edition = `${name} ${module}`;
    if (open?.edition === edition) return;
    showInstead(edition, empty("Loading…"));
    const [turn, worldApi] = [worldTurns.next(), new WorldApi(api, name)];
    try {
      const schema = await worldApi.get<Schema>("", turn);
      const link = new Link(name, api.token, turn, showState);
      open = { edition, world: { api: worldApi, link, schema, user } };
    } catch (error) {
      if (!turn.aborted) showInstead("", empty(`Cannot open ${name}`, messageOf(error)));
    }
  }

  async function show(): Promise<void> {
    if (!listed) return;
    const name = route()[0] || listed[0]?.world;
    const found = listed.find(({ world }) => world === name);
    picker.value = name ?? "";
    VIEWS.forEach(([view], at) => (links[at]!.href = `#/${name ?? ""}/${view.toLowerCase()}`));
    const module = found?.module?.replace(/^(sha256:.{12}).*/, "$1");
    setText(about, module ? `${module} · transaction ${whole(found!.txn!)}` : "");
    if (!name) {
      const command = h("code", "", "worldkeep publish bank --example bank");
      return showInstead("none", empty("No worlds yet", "Publish one, as with ", command));
    }
    if (!found) return showInstead(`${name} absent`, empty(`There is no world called ${name}`));
    if (found.stopped) return showInstead(name, empty(`${name} is stopped`, found.stopped));
    await openWorld(found);
    // The address may have moved on meanwhile, and its change is then shown next.
    if (open?.world?.api.name !== (route()[0] || name) || !open.world) return;
    const usual = open.world.schema.tables.some(({ grid }) => grid) ? 1 : 0;
    const chosen = VIEWS.find(([view]) => view.toLowerCase() === route()[1]) ?? VIEWS[usual]!;
    if (open.view === chosen[0]) return;
    open.view = chosen[0];
    history.replaceState(null, "", `#/${open.world.api.name}/${open.view.toLowerCase()}`);
    VIEWS.forEach((view, at) => (links[at]!.ariaCurrent = view === chosen ? "page" : null));
    setText(title, open.view);
    document.title = `${open.view} · ${open.world.api.name} · Worldkeep`;
    fill(stage, chosen[1](open.world, viewTurns.next()));
  }

  const report = (error?: unknown) => {
    httpFault = error === undefined ? undefined : messageOf(error);
    showState();
  };
  repeat(signal, 1000, report, async () => {
    listed = await api.json<Listed[]>("/v1/worlds", { signal });
    setOptions(
      picker,
      listed.map(({ world, stopped }) => [world, stopped ? `${world} (stopped)` : world]),
    );
    await show();
  });
  addEventListener("hashchange", () => void show(), { signal });

  return h(
    "div",
    "shell",
    h(
      "nav",
      "",
      h("div", "brand", h("img", { src: "icon.svg", alt: "" }), h("span", "", "Worldkeep")),
      picker,
      ...links,
      h(
        "footer",
        "",
        h("span", "tag", user.role),
        button("Sign out", () => signOut(), "quiet"),
      ),
    ),
    h("main", "", h("header", "", title, about, state), banner, stage),
  );
}
