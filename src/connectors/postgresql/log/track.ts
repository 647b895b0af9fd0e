// Decides whether the log has all that happened to a table between its cursor and the reading snapshot.

import { hash } from "node:crypto";
import * as z from "zod";
import type { Cursor, Tracking } from "../../tracking.js";
import type { Ask } from "../ask.js";
import type { Standing, TableStanding } from "../standing.js";
import { describeForLog, isPublished, type LogTable, whyUnpublished } from "./catalog.js";
import { type Place, presentRun, type Run } from "./following.js";
import { changesOf, type Selecting } from "./rows.js";
import type { Start } from "./start.js";
import { type Snapshot, snapshotOf, withStatus } from "./transactions.js";

const digits = z.string().regex(/^\d+$/);
const cursorSchema = z.object({
  method: z.literal("log"),
  at: digits,
  owed: z.array(digits),
  early: z.array(digits),
  basis: z.record(z.string(), z.string()),
});
type LogCursor = z.infer<typeof cursorSchema>;

/** What must be the same as when the cursor was made. */
const BASIS = {
  server: "the source is another server or database than before",
  started: "the server has been restarted, and may have been put back from a copy",
  definition: "the table's definition changed",
  files: "the table was truncated or rewritten",
  key: "its key changed",
  publication: "its publication was changed",
};
type Basis = Record<keyof typeof BASIS, string>;

const entriesOf = ({ leaves }: LogTable) => hash("sha256", leaves.map(({ entry }) => entry).join(), "base64url");
const keyOf = ({ key, keyVersion }: LogTable) => hash("sha256", JSON.stringify([key, keyVersion]), "base64url");

/** Why no cursor can be made. `planned` is the table as it was before the snapshot, and `now` as that sees it. */
function whyNotFollowed({ positions, slotFault }: Start, planned: LogTable, now: LogTable): string | undefined {
  const unfit = whyUnpublished(now);
  if (unfit) return unfit;
  if (now.key.length === 0) return "the table has no primary key to find its rows by";
  if (now.leaves.length === 0) return "the table has no partitions";
  if (positions.slot !== "usable") return slotFault ?? "its replication slot is gone";
  if (!isPublished(planned)) return "the table isn't in the publication yet";
  const same = entriesOf(planned) === entriesOf(now) && keyOf(planned) === keyOf(now);
  return same ? undefined : "the table or its publication changed as the read began";
}

function whyStale({ positions, slotFault, mark }: Start, cursor: LogCursor, basis: Basis): string | undefined {
  const changed = Object.entries(basis).find(([part, value]) => cursor.basis[part] !== value)?.[0];
  if (changed === "server" || changed === "started") return BASIS[changed];
  if (slotFault) return slotFault;
  if (changed) return BASIS[changed as keyof Basis];
  const at = BigInt(cursor.at);
  if (at > positions.written) return "the server's log is shorter than it was";
  const overQuiet = mark && BigInt(mark.from) <= at && positions.confirmed <= BigInt(mark.to);
  return positions.confirmed <= at || overQuiet
    ? undefined
    : "its replication slot has been advanced past the last snapshot";
}

/** The keys that changed and the next place, or why the log doesn't have them all. */
async function sinceCursor(run: Run, ask: Ask, oid: string, cursor: LogCursor, snapshot: Snapshot & { text: string }) {
  const ended = (xid: string) => snapshot.sees(BigInt(xid));
  const committed = (xids: string[]) => withStatus(ask, xids.filter(ended), "committed");
  if ((await committed(cursor.early)).length > 0)
    return "a transaction that wrote before the table was published has committed";
  const peeked = await run.peeked(snapshot.text);
  if (typeof peeked === "string") return peeked;
  const unseen = cursor.owed.filter((xid) => !peeked.seen.has(Number(BigInt.asUintN(32, BigInt(xid)))));
  if ((await committed(unseen)).length > 0)
    return "a transaction that was open at the last read has committed, and the log doesn't show it";
  const { keys = new Set<string>(), doubt } = peeked.touched.get(oid) ?? {};
  const open = (xids: string[]) => xids.filter((xid) => !ended(xid));
  const place: Place = { at: String(peeked.through), owed: open(cursor.owed), early: open(cursor.early) };
  return doubt ?? { keys, place };
}

/** For a table that is locked, in a transaction with one snapshot. */
export async function trackByLog(
  selecting: Selecting,
  standing: Standing,
  { definition, files }: TableStanding,
  given: Cursor | null,
): Promise<Tracking> {
  const { ask } = selecting.client;
  const run = presentRun();
  const oid = selecting.relation.columns[0]?.place?.split(" ")[0] ?? "";
  const planned = run?.start.tables.find((table) => table.oid === oid);
  if (!run || !planned) return { reason: "the table is newer than the run" };
  const { start } = run;
  run.places.delete(oid);
  const [now = planned] = await describeForLog(ask, [oid], start.name);
  const unfollowed = whyNotFollowed(start, planned, now);
  if (unfollowed) return { reason: unfollowed };

  const [[text] = []] = await ask("SELECT pg_current_snapshot()");
  const snapshot = { ...snapshotOf(text ?? ""), text: text ?? "" };
  // Also before a read of everything: a crash of the server must not take back a commit that was read.
  await run.flushed(snapshot.text);
  const { server, started } = standing;
  const basis: Basis = { server, started, definition, files, key: keyOf(now), publication: entriesOf(now) };
  const cursor = cursorSchema.safeParse(given).data;
  const outcome = cursor
    ? (whyStale(start, cursor, basis) ?? (await sinceCursor(run, ask, oid, cursor, snapshot)))
    : given === null
      ? undefined
      : "the last read didn't use the log";

  const owed = (start.writers[oid] ?? []).filter((xid) => !snapshot.sees(BigInt(xid)));
  const place = typeof outcome === "object" ? outcome.place : { at: String(start.positions.written), owed, early: [] };
  const next: Place = { ...place, early: [...new Set([...place.early, ...(start.early[oid] ?? [])])] };
  run.places.set(oid, next);
  return {
    method: "LOG",
    ...(typeof outcome === "object" ? { changes: changesOf(selecting, now.key, outcome.keys) } : { reason: outcome }),
    cursor: async () => ({ method: "log", ...next, basis }),
  };
}
