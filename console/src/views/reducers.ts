// A form for each reducer, and how the calls made from it went.

import { Refusal } from "../api.js";
import { empty, fill, h, messageOf } from "../dom.js";
import { inputsFor } from "../fields.js";
import { clock, duration, visible, whole } from "../format.js";
import type { Reducer } from "../schema.js";
import type { View, World } from "../world.js";

const OUTCOMES_KEPT = 20;
const CALLERS = { anyone: "anyone may call", service: "services only", owner: "owner only" };

function triggerText({ trigger }: Reducer): string {
  return typeof trigger === "string" ? trigger : `every ${duration(trigger.tick.period_ms * 1000)}`;
}

function form({ api, user }: World, reducer: Reducer): HTMLElement {
  const isCalled = reducer.trigger === "call";
  const tag = h("span", "tag", isCalled ? CALLERS[reducer.access] : triggerText(reducer));
  const title = h("div", "bar", h("h2", "", reducer.name), tag);
  if (!isCalled) return h("div", "page", title, h("p", "faint", "Only the server runs this one."));

  const inputs = inputsFor(reducer.params, { path: "", identity: user.identity });
  const outcomes = h("ol", { className: "outcomes", role: "log" });
  const mayCall = user.role !== "read-only";
  const submit = h("button", { className: "primary", disabled: !mayCall }, "Call");
  const note = (kind: string, text: string) => {
    outcomes.prepend(h("li", kind, h("time", "", clock(Date.now() * 1000)), visible(text)));
    outcomes.children[OUTCOMES_KEPT]?.remove();
  };
  const onsubmit = async (event: Event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      const path = `/call/${encodeURIComponent(reducer.name)}`;
      const { txn } = await api.post<{ txn: number }>(path, inputs.read());
      note("good", `Committed, at transaction ${whole(txn)}`);
    } catch (error) {
      const doubt = error instanceof Refusal ? "" : " The call may or may not have run.";
      note("bad", messageOf(error) + doubt);
    }
    submit.disabled = false;
  };
  const hint = mayCall ? `It runs as the ${user.role}.` : "A read-only token cannot call reducers.";
  const foot = h("div", "bar", submit, h("span", "faint", hint));
  const inner = h("form", { className: "card call", onsubmit }, inputs.element, foot);
  return h("div", "page", title, inner, outcomes);
}

export const reducers: View = (world) => {
  const rank = (reducer: Reducer) => Number(reducer.trigger !== "call");
  const all = world.schema.reducers.toSorted((a, b) => rank(a) - rank(b));
  if (!all.length) return empty("This module has no reducers");
  const [place, forms] = [h("div", "place"), [] as HTMLElement[]];
  const choose = (chosen: number) => {
    entries.forEach((entry, at) => (entry.ariaCurrent = at === chosen ? "true" : null));
    fill(place, (forms[chosen] ??= form(world, all[chosen]!)));
  };
  const entries = all.map((reducer, at) =>
    h(
      "button",
      { ariaLabel: reducer.name, onclick: () => choose(at) },
      h("span", "", reducer.name),
      h("small", "", rank(reducer) ? triggerText(reducer) : ""),
    ),
  );
  choose(0);
  return h("div", "split", h("div", "list", ...entries), place);
};
