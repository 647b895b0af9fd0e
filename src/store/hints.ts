// Statistics lag behind a table that a run has just filled, and a plan chosen from them may read all of a pipeline's
// rows for each batch. These are the queries that must be steered. For each, test/store/hints.test.ts shows a lookup
// that its plan loses without the hint.

import type { Db } from "./sql.js";

export const HINTS = [
  "chunksOfManifest",
  "chunksOfPrints",
  "entriesByKey",
  "entriesOfRestatement",
  "entriesOfRestore",
  "groupOfEntry",
  "keptRowsByKey",
  "keyOfSuperseded",
  "leftovers",
  "news",
  "nextEvent",
  "pendingDocuments",
  "printsByDigest",
  "printsOfChunk",
  "replacedEntry",
  "runDetails",
  "sampledVersions",
  "seenRows",
  "supersededVersion",
  "unfinishedRuns",
  "versionsBetween",
  "versionsOfKey",
] as const;

type Hint = (typeof HINTS)[number];

/** Ends a subquery that must run as it is written, and not be merged into a join. */
export function unmerged(db: Db, hint: Hint) {
  return db.unsafe(`offset 0 /* ${hint} */`);
}

/** A number column in a condition that is checked on the rows found, and must not choose the index. */
export function unindexed(db: Db, hint: Hint, column: string) {
  return db.unsafe(`${column} + 0 /* ${hint} */`);
}

/**
 * A pipeline's id, for a lookup of its versions by key. Statistics that don't know the pipeline yet give it one row, and
 * the primary key then seems as good a way to that. Given like this, it is taken for a pipeline of average size.
 */
export function anyPipeline(db: Db, pipelineId: number) {
  return db`(select ${pipelineId}::int)`;
}
