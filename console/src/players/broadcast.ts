// The box for telling the players something.

import { card, h, select } from "../dom.js";
import { count } from "../format.js";
import type { View } from "../world.js";
import { actionForm } from "./form.js";

export const broadcast: View = ({ api }) => {
  const text = h("input", {
    ariaLabel: "Message",
    placeholder: "A message for the players",
    autocomplete: "off",
  });
  const audiences = [
    [api.name, `To ${api.name}`],
    ["", "To every world"],
  ] as const;
  const world = select("Audience", [...audiences], () => {});
  const send = async () => {
    const body = { text: text.value, world: world.value || null };
    const { players } = await api.server.post<{ players: number }>("/v1/broadcast", body);
    text.value = "";
    return `Sent to ${count(players, "connection")}.`;
  };
  return card("Broadcast", actionForm("Send", send, text, world));
};
