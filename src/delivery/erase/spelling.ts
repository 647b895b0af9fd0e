// A destination may give a key back in a spelling of its own, which the key's HMAC doesn't find. So the HMAC of that
// spelling is remembered while the key is known.
import {
  isErased,
  keyHmac,
  openHistory,
  type Pipeline,
  readErasedKeys,
  readErasures,
  spelledAs,
  versionsByKey,
} from "../../history/index.js";
import { type Db, type Lease, record } from "../../store/index.js";
import { planEntries } from "../plans/entries.js";
import { openGroups } from "../plans/groups.js";
import type { ErasedRow, Search, Wanted } from "./rows.js";

/** The HMACs of the keys' spellings, by their own. Without a row among `found`, there is no other spelling to look for. */
export function spellingsAmong({ erasureSecret }: Pipeline, keys: readonly string[], found: readonly ErasedRow[]) {
  const hex = (key: string) => keyHmac(erasureSecret, key).toString("hex");
  const theirs = new Map(found.toReversed().map(({ hmac, spelling }) => [hmac, hex(spelling)]));
  return new Map(keys.map(hex).map((hmac) => [hmac, theirs.get(hmac)]));
}

export async function rememberSpellings(lease: Lease, pipeline: Pipeline, { keys }: Wanted, found: ErasedRow[]) {
  if (keys?.length) await record(lease, await spelledAs(lease.db, pipeline.id, spellingsAmong(pipeline, keys, found)));
}

/** Whether the destination has a row that no key of the pipeline accounts for. */
async function hasStranger(db: Db, pipeline: Pipeline, { target, rows }: Search): Promise<boolean> {
  const [history, open] = [await openHistory(db, pipeline.id), await openGroups(db, pipeline.id)];
  const erased = await readErasedKeys(db, pipeline);
  for await (const batch of rows()) {
    const keys = batch
      .filter(
        ({ key, otherKeys, marked, cells }) =>
          !marked && !isErased(erased, key, otherKeys()) && !target.writer.spares(cells),
      )
      .map(({ key }) => key);
    const known = new Set((await versionsByKey(history, keys, history.newest.number)).keys());
    for await (const entries of open.length > 0 ? planEntries(history, open, { keys }) : []) {
      // A plan that read the destination may have taken the erased row for one to delete.
      for (const { key, beforeVersion } of entries) if (beforeVersion !== null) known.add(key);
    }
    if (keys.some((key) => !known.has(key))) return true;
  }
  return false;
}

/** Those of some erased keys whose rows may be there all the same: the destination was never asked how it spells them. */
export async function inDoubt(db: Db, pipeline: Pipeline, searches: Search[], hmacs: string[]): Promise<string[]> {
  const missed = new Set(hmacs);
  const unasked = (await readErasures(db, pipeline.id)).filter(({ hmac, spelling }) => !spelling && missed.has(hmac));
  for (const search of unasked.length > 0 ? searches : []) {
    // The rows that are marked are strangers to every snapshot.
    if (search.target.respellsKey && search.witnessed && (await hasStranger(db, pipeline, search)))
      return unasked.map(({ hmac }) => hmac);
  }
  return [];
}
