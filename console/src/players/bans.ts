// The server's bans, each with a way to lift it.

import { Fault, button, card, fill, h } from "../dom.js";
import { dateTime, visible, whole } from "../format.js";
import { figureTable } from "../sheet.js";
import { repeat } from "../tasks.js";
import type { View } from "../world.js";

interface Ban {
  target: string;
  reason: string | null;
  expires: number | null;
}

const BANS_SHOWN = 200;

export const bans: View = ({ api: { server } }, signal) => {
  const [readFault, liftFault, list] = [new Fault(), new Fault(), h("div", "listing")];
  let drawn = "";

  function row({ target, reason, expires }: Ban): (Node | string)[] {
    const lift = () => {
      liftFault.show();
      server
        .send(`/v1/bans/${encodeURIComponent(target)}`, { method: "DELETE" })
        .then(refresh)
        .catch(liftFault.show);
    };
    const end = expires === null ? "Never" : dateTime(expires).slice(0, 16);
    return [h("code", "", target), h("bdi", "", visible(reason ?? "")), end, button("Lift", lift)];
  }

  async function refresh(): Promise<void> {
    const all = await server.json<Ban[]>("/v1/bans", { signal });
    const now = JSON.stringify(all);
    if (now === drawn) return;
    drawn = now;
    if (all.length === 0) return fill(list, h("p", "faint", "Nobody is banned."));
    const rest = `These are the newest of ${whole(all.length)}. The command \`worldkeep bans\` lists all.`;
    fill(
      list,
      figureTable(["Target", "Reason", "Ends", ""], all.slice(-BANS_SHOWN).reverse().map(row)),
      all.length > BANS_SHOWN && h("p", "faint", rest),
    );
  }

  repeat(signal, 2000, readFault.show, refresh);
  return card("Bans", readFault.element, liftFault.element, list);
};
