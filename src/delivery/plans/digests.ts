// A group's digest commits to its entries. Every formula here is part of the stored format.

import { createLineDigest } from "../../history/index.js";
import { type Db, keysetBatches } from "../../store/index.js";

/** What an entry keeps for good. Its key and values are bound by its versions' digests, or by its own. */
export interface DigestedEntry {
  id: number;
  beforeVersion: number | null;
  afterVersion: number | null;
  /** In hex. */
  digest: string | null;
  /** Each as a JSON string. */
  columns: string[] | null;
}

export function entryLine({ id, beforeVersion, afterVersion, digest, columns }: DigestedEntry): string {
  const changed = columns ? `${columns.length} ${columns.join("\t")}` : "";
  return `${id} ${beforeVersion ?? ""} ${afterVersion ?? ""} ${digest ?? ""} ${changed}`;
}

/** What an entry's own digest has in place of a version's row. */
export function seenText(beforeData: string | null, afterData: string | null): string {
  return `${beforeData ?? ""}\n${afterData ?? ""}`;
}

export async function digestOfGroup(db: Db, groupId: number): Promise<{ size: number; digest: string }> {
  const lines = createLineDigest();
  const read = (last: DigestedEntry | undefined, limit: number) => db<DigestedEntry[]>`
    select id, before_version, after_version, encode(digest, 'hex') as digest, columns from rowtrail.plan_entries
    where group_id = ${groupId} and id > ${last?.id ?? 0} order by id limit ${limit}`;
  for await (const entries of keysetBatches(read)) for (const entry of entries) lines.add(entryLine(entry));
  return lines.finish();
}
