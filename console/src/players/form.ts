// A form that asks the server for one thing at a time, and shows how that went.

import { type Child, Fault, h, setText } from "../dom.js";

/** `work` gives the words for its success. */
export function actionForm(label: string, work: () => Promise<string>, ...fields: Child[]) {
  const fault = new Fault();
  const done = h("p", { className: "good", role: "status" });
  const submit = h("button", "primary", label);
  const run = async () => {
    submit.disabled = true;
    fault.show();
    setText(done, "");
    setText(done, (await work().catch(fault.show)) ?? "");
    submit.disabled = false;
  };
  const onsubmit = (event: Event) => {
    event.preventDefault();
    void run();
  };
  const bar = h("div", "bar", ...fields, submit);
  return h("form", { className: "action", onsubmit }, bar, done, fault.element);
}
