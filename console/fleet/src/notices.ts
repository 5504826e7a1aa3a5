// What is under way: a rolling restart, and the orders that this page last gave.

import { type Child, button, fill, h } from "../../src/dom.js";
import { count } from "../../src/format.js";
import type { Order, Rollout } from "./view.js";
import { badge, deedOf, isOpen, onChange, quoted, when } from "./wording.js";

function notice<T>(ariaLabel: string, draw: (value: T) => Child[]) {
  const element = h("section", { className: "card notice", role: "status", ariaLabel });
  const show = onChange((value: T | undefined) => {
    element.hidden = value === undefined;
    fill(element, ...(value === undefined ? [] : draw(value)));
  });
  show(undefined);
  return { element, show };
}

export function rolloutNotice(cancel: (() => void) | undefined, dismiss: (id: number) => void) {
  return notice("Rolling restart", ({ id, hosts, done, by, state, ...rollout }: Rollout) => {
    const tone = { running: "busy", done: "good", failed: "bad", cancelled: "warn" }[state];
    const news = {
      running: `Restarting ${hosts[done]}`,
      done: "Finished",
      failed: `Stopped at ${rollout.outcome}`,
      cancelled: `Stopped: ${rollout.outcome}`,
    }[state];
    const steps = hosts.map((title, at) => {
      const className = at < done ? "good" : at === done && state !== "cancelled" && tone;
      return h("i", className ? { title, className } : { title });
    });
    const about = `${done} of ${count(hosts.length, "host")} · ${when(rollout.started_ms)} · by ${by}`;
    const action =
      state === "running"
        ? cancel && button("Stop", cancel)
        : button("Dismiss", () => dismiss(id), "quiet");
    const head = [h("h2", "", "Rolling restart"), h("span", tone, quoted(news))];
    return [
      h("div", "bar", ...head, h("span", "faint push", quoted(about)), action),
      h("div", "steps", ...steps),
    ];
  });
}

export function ordersNotice(dismiss: () => void) {
  return notice("Outcome", (orders: Order[]) => {
    const rank = (order: Order) => (order.state === "done" ? 2 : isOpen(order) ? 1 : 0);
    const lines = orders
      .toSorted((a, b) => rank(a) - rank(b))
      .map((order) =>
        h("li", "", badge(order), ` ${order.host} `, h("small", "", quoted(order.outcome))),
      );
    const done = orders.filter(({ state }) => state === "done").length;
    const head = h(
      "div",
      "bar",
      h("b", "", quoted(deedOf(orders[0]!.order))),
      h("span", "faint push", `${done} of ${count(orders.length, "host")} done`),
      button("Dismiss", dismiss, "quiet"),
    );
    return [head, h("ol", "", ...lines)];
  });
}
