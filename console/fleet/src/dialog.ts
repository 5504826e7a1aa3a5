// A question that must be answered before anything is done.

import { type Child, Fault, button, h } from "../../src/dom.js";

export interface Question {
  title: string;
  body: Child[];
  /** The label of the button that goes ahead. */
  verb: string;
  isRisky?: boolean;
  /** If it fails, the dialog stays open and says why. Without it there is nothing to cancel. */
  act?: () => Promise<unknown>;
}

export function ask({ title, body, verb, isRisky, act }: Question): void {
  const fault = new Fault();
  const go = h("button", isRisky ? "danger" : "primary", verb);
  const onsubmit = (event: Event) => {
    event.preventDefault();
    go.disabled = true;
    (act?.() ?? Promise.resolve())
      .then(() => dialog.close(), fault.show)
      .finally(() => (go.disabled = false));
  };
  const buttons = h("div", "bar", act && button("Cancel", () => dialog.close()), go);
  const parts = [h("h1", "", title), ...body, fault.element, buttons];
  const form = h("form", { className: "card", onsubmit }, ...parts);
  const dialog = h("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}

export function field(label: string, placeholder: string, required = true) {
  const input = h("input", { placeholder, required, autocomplete: "off", spellcheck: false });
  return { input, element: h("label", "", label, input) };
}
