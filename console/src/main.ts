// The console's start: finding a token, and signing in with it.
//
// The token is kept in the tab's own storage. It goes only to this server, and never in an address.

import { Api, Refusal } from "./api.js";
import { Fault, fill, h } from "./dom.js";
import { shell } from "./shell.js";
import { Turns } from "./tasks.js";
import type { User } from "./world.js";

const STORED = "worldkeep.token";
const sessions = new Turns(new AbortController().signal);

async function signIn(token: string): Promise<void> {
  if (!/^[!-~]+$/.test(token)) throw new Refusal(401, "That is not a token.");
  const user = await new Api(token).json<User>("/v1/whoami");
  if (!["owner", "admin", "read-only"].includes(user.role)) {
    const needed = "the owner's, an admin's or a read-only token";
    throw new Refusal(403, `The console needs ${needed}; this token's role is ${user.role}.`);
  }
  sessionStorage.setItem(STORED, token);
  const signal = sessions.next();
  const api = new Api(token, (refusal) => signal.aborted || askForToken(refusal));
  fill(document.body, shell(api, user, signal, askForToken));
}

function askForToken(why?: unknown): void {
  sessions.next();
  // A server that is only away may still take the token when the page is loaded again.
  if (why === undefined || why instanceof Refusal) sessionStorage.removeItem(STORED);
  const fault = new Fault();
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  const onsubmit = (event: Event) => {
    event.preventDefault();
    signIn(input.value.trim()).catch(fault.show);
  };
  const form = h(
    "form",
    { className: "card sign-in", onsubmit },
    h("h1", "brand", h("img", { src: "icon.svg", alt: "" }), "Worldkeep"),
    h("label", "", "Token", input),
    h("p", "faint", "The owner's is in ", h("code", "", "admin.token"), " in the data directory."),
    fault.element,
    h("button", "primary", "Sign in"),
  );
  fault.show(why);
  fill(document.body, form);
  input.focus();
}

function takeTokenFromAddress(): string | null {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token !== null) history.replaceState(null, "", location.pathname);
  return token;
}

addEventListener("hashchange", () => {
  const token = takeTokenFromAddress();
  if (token) signIn(token).catch(askForToken);
});

const token = takeTokenFromAddress() ?? sessionStorage.getItem(STORED);
if (token) signIn(token).catch(askForToken);
else askForToken();
