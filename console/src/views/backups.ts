// How a world's saving is going, and its backups.

import type { Span } from "../api.js";
import { type Child, Fault, button, card, fill, h, setText } from "../dom.js";
import { bytes, dateTime, duration, whole } from "../format.js";
import { figureTable } from "../sheet.js";
import { repeat } from "../tasks.js";
import type { View } from "../world.js";

interface Listing {
  saves: {
    snapshot: { txn: number; file: string; bytes: number; full: boolean } | null;
    snapshot_error: string | null;
    backup_error: string | null;
  };
  schedule: { dir: string; every_s: number; keep: number } | null;
  backups: { file: string; time: number; bytes: number }[];
}

/** Long enough for the browser to have copied the file out. */
const DOWNLOAD_KEPT_MS = 60_000;

function facts(...pairs: [string, Child][]): HTMLElement {
  return h("dl", "", ...pairs.flatMap(([name, value]) => [h("dt", "", name), h("dd", "", value)]));
}

export const backups: View = ({ api, user }, signal) => {
  const [readFault, actionFault] = [new Fault(), new Fault()];
  const [snapshotFault, backupFault] = [new Fault(), new Fault()];
  const [saves, scheduled] = [h("div"), h("div")];
  const done = h("p", { className: "good", role: "status", ariaLabel: "Outcome" });
  const mayOperate = user.role !== "read-only";
  let listed = "";

  function action(label: string, work: () => Promise<string>, className = ""): HTMLElement {
    const element = button(label, () => void act(), className);
    const act = async () => {
      element.disabled = true;
      actionFault.show();
      setText(done, "Working…");
      setText(done, (await work().catch(actionFault.show)) ?? "");
      element.disabled = false;
    };
    element.disabled = !mayOperate;
    return element;
  }

  async function download(path: string, name: string): Promise<string> {
    const file = await api.file(path);
    const href = URL.createObjectURL(file);
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT_MS);
    return `Downloaded ${name} (${bytes(file.size)}).`;
  }

  function showSchedule({ schedule, backups }: Listing): void {
    if (!schedule) {
      const flag = h("code", "", "--backup-dir DIR");
      return fill(scheduled, h("p", "blank", "There is no schedule. Start the server with ", flag));
    }
    const rows = backups.map(({ file, time, bytes: size }) => [
      h("code", "", file),
      dateTime(time).slice(0, 19),
      bytes(size),
      action("Download", () => download(`/backups/${encodeURIComponent(file)}`, file)),
    ]);
    fill(
      scheduled,
      facts(
        ["Schedule", `Every ${duration(schedule.every_s * 1e6)}, keeping ${schedule.keep}`],
        ["Folder", h("code", "", schedule.dir)],
      ),
      rows.length
        ? figureTable(["File", "Taken", "Size", ""], rows)
        : h("p", "blank", "None has been taken yet."),
    );
  }

  async function refresh(): Promise<void> {
    const listing = await api.get<Listing>("/backups", signal);
    const { from, to } = await api.get<Span>("/span", signal);
    const { snapshot, snapshot_error, backup_error } = listing.saves;
    const newest =
      snapshot &&
      `Transaction ${whole(snapshot.txn)}, ${snapshot.full ? "full" : "delta"}, ${bytes(snapshot.bytes)}`;
    fill(
      saves,
      facts(
        ["In the log", `Everything up to transaction ${whole(to.txn)}`],
        ["Newest snapshot", newest ?? "None yet"],
        ["History", `From transaction ${whole(from.txn)}, at ${dateTime(from.time).slice(0, 19)}`],
      ),
    );
    snapshotFault.show(snapshot_error ?? undefined);
    backupFault.show(backup_error ?? undefined);
    const now = JSON.stringify([listing.schedule, listing.backups]);
    if (now !== listed) showSchedule(listing);
    listed = now;
  }

  const save = async () => {
    const { txn } = await api.post<{ txn: number }>("/save");
    await refresh();
    return `Saved a snapshot at transaction ${whole(txn)}.`;
  };
  const stamp = () => new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  const backUp = () => download("/backup", `${api.name}-${stamp()}.backup`);
  repeat(signal, 2000, readFault.show, refresh);

  const actions = h(
    "div",
    "bar",
    action("Download a backup", backUp, "primary"),
    action("Save now", save),
    mayOperate ? done : h("span", "faint", "A read-only token can neither save nor download."),
  );
  const keys = h(
    "p",
    "faint",
    "A backup does not hold the server's keys. Keep a copy of identity.key, access.json and certificate.pem too.",
  );
  return h(
    "div",
    "page narrow",
    readFault.element,
    card("Saves", snapshotFault.element, saves, actions, actionFault.element),
    card("Scheduled backups", backupFault.element, scheduled),
    keys,
  );
};
