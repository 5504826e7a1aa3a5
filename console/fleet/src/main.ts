// The page's start: signing in. The token is kept in the tab's own storage, and goes only to the hub.

import { Api } from "../../src/api.js";
import { Fault, fill, h } from "../../src/dom.js";
import { Turns } from "../../src/tasks.js";
import { board } from "./board.js";
import { field } from "./dialog.js";

const STORED = "worldkeep.hub-token";
const visits = new Turns(new AbortController().signal);

async function enter(token: string): Promise<void> {
  if (!/^[!-~]+$/.test(token)) throw new Error("That is not a token.");
  const { role } = await new Api(token).json<{ role: string }>("/v1/whoami");
  const signal = visits.next();
  sessionStorage.setItem(STORED, token);
  const api = new Api(token, (refusal) => signal.aborted || leave(refusal));
  fill(document.body, board(api, role, signal, leave));
}

function leave(why?: unknown): void {
  visits.next();
  sessionStorage.removeItem(STORED);
  const [{ input, element }, fault] = [field("Operator's token", ""), new Fault()];
  const form = h(
    "form",
    "card sign-in",
    h("h1", "brand", h("img", { src: "icon.svg", alt: "" }), "Worldkeep Fleet"),
    element,
    h("p", "faint", "The first is in ", h("code", "", "admin.token"), " in the hub's data."),
    fault.element,
    h("button", "primary", "Sign in"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    enter(input.value.trim()).catch(fault.show);
  };
  input.type = "password";
  fault.show(why);
  fill(document.body, form);
  input.focus();
}

const stored = sessionStorage.getItem(STORED);
if (stored) enter(stored).catch(leave);
else leave();
