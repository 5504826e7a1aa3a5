// One host, with its backups, alerts and orders.

import { type Child, Fault, button, card, fill, h, setText } from "../../src/dom.js";
import { bytes, visible, whole } from "../../src/format.js";
import type { Actions } from "./actions.js";
import type { Host, Order, Status } from "./view.js";
import {
  THRESHOLDS,
  ago,
  badge,
  deedOf,
  memoryOf,
  onChange,
  quoted,
  stateOf,
  when,
} from "./wording.js";

function item(main: Child, note: Child[], ...side: Child[]): HTMLElement {
  return h("li", "", h("div", "", main, h("small", "", ...note)), ...side);
}

/** A card that lists things, and redraws only when they change. */
function listing<T>(title: string, draw: (entry: T) => HTMLElement) {
  const [list, blank] = [h("ol"), h("p", "blank")];
  const show = onChange((entries: T[]) => {
    fill(list, ...entries.map(draw));
    list.hidden = !entries.length;
    setText(blank, entries.length ? "" : "None");
  });
  return { element: card(title, list, blank), show };
}

function facts(status: Status | null, heard: string): [string, string][] {
  if (!status) return [["Heard", "Never"]];
  return [
    ["Heard", heard],
    ["Profile", status.profile],
    ["Started", status.started_ms === null ? "–" : when(status.started_ms)],
    ["Restarts", whole(status.restarts)],
    ["Memory", memoryOf(status)],
    ["Players", status.players === null ? "–" : whole(status.players)],
    ...THRESHOLDS.map(([key, label]): [string, string] => [label, status.thresholds[key] ?? "–"]),
  ];
}

/** `actions` is absent for a token that may only look. */
export function drawer(name: string, actions: Actions | undefined, close: () => void) {
  let present: Host | undefined;
  const [state, bar, figures, halted] = [h("span"), h("div", "bar"), h("dl"), new Fault()];
  const danger = h("div", "bar");
  const backups = listing("Backups", (backup: Status["backups"][number]) =>
    item(
      h("code", "", quoted(backup.name)),
      [`${when(backup.time_ms)} · ${bytes(backup.bytes)}`],
      actions && button("Restore", () => actions.restore(name, backup)),
    ),
  );
  const alerts = listing("Alerts", ({ time_ms, kind, text }: Status["alerts"][number]) =>
    item(quoted(text), [`${when(time_ms)} · `, quoted(kind)]),
  );
  const orders = listing("Orders", (order: Order) =>
    item(
      quoted(deedOf(order.order) + (order.outcome && `: ${order.outcome}`)),
      [`${when(order.given_ms)} · by `, quoted(order.by)],
      badge(order),
      order.state === "waiting" &&
        actions &&
        button("Withdraw", () => actions.cancelOrder(order.id)),
    ),
  );
  const showFacts = onChange((pairs: [string, string][]) =>
    fill(
      figures,
      ...pairs.flatMap(([label, text]) => [h("dt", "", label), h("dd", "", quoted(text))]),
    ),
  );
  const showButtons = onChange((isRevoked: boolean) => {
    if (!actions) return;
    const remove = button("Remove", () => actions.remove(name));
    fill(danger, !isRevoked && button("Revoke token", () => actions.revoke(name)), remove);
    if (isRevoked)
      return fill(
        bar,
        button("New token", () => actions.add(name)),
      );
    fill(
      bar,
      button("Broadcast", () => actions.broadcast([name])),
      button("Back up", () => actions.backUp([name])),
      button("Thresholds", () => actions.setThresholds([name], present?.status?.thresholds)),
      button("Restart", () => actions.restart([name])),
    );
  });

  function show(host: Host, now: number): void {
    const [{ status }, [label, tone]] = [(present = host), stateOf(host)];
    state.className = `dot ${tone}`;
    setText(state, label);
    halted.show(status?.halted_for ? visible(status.halted_for) : undefined);
    showButtons(host.link === "revoked");
    showFacts(facts(status, ago(now, host.heard_ms)));
    backups.show(status?.backups ?? []);
    alerts.show(status?.alerts ?? []);
    orders.show(host.orders);
  }

  const title = h("div", "bar", h("h1", "", name), state, button("Close", close, "quiet push"));
  const lists = [backups, alerts, orders].map(({ element }) => element);
  return { name, show, parts: [title, halted.element, bar, figures, ...lists, danger] };
}
