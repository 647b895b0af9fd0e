// What Rowtrail's own side must have kept the same, for a cursor to hold.

import { counted, version } from "../../base/index.js";
import type { PipelineConfig } from "../../config/index.js";
import type { Since } from "../../connectors/index.js";
import { isRowKey, type Json, stringifyJson } from "../../rows/index.js";
import { transformers } from "../../transformers/index.js";
import { type ErasedKeys, keyHmac } from "../erasures.js";
import type { History } from "../history.js";
import type { CursorTerms } from "../tables.js";
import type { SavedCursor } from "./cursors.js";
import { LOST, sumOf } from "./zones.js";

export type Terms = Omit<CursorTerms, "met" | "zones">;

const CHANGED: Record<keyof Terms, string> = {
  release: "the last read was made by another release of Rowtrail",
  transformers: "the source transformers have changed",
  settings: "the pipeline's key, types, hashing or chunk size have changed",
  erasures: "a row was erased or readmitted",
};

export function termsOf(config: PipelineConfig, { secret, hmacs, spellings, successors }: ErasedKeys): Terms {
  const digest = (value: unknown) => keyHmac(secret, stringifyJson(value as Json)).toString("base64url", 0, 16);
  const steps = config.transformers.source;
  const { key, defaultKey, comparedColumns, datedColumns, optionalColumns, ignoreColumns, hashing, gate } = config;
  const named = [key, defaultKey, comparedColumns, datedColumns, optionalColumns, ignoreColumns];
  // A name that no column has is an error, which only a read finds.
  const ruled = gate.rules.flatMap(({ columns = [], onlyColumns = [] }) => [...columns, ...onlyColumns]);
  const types = [...config.declaredTypes].map(([name, { type, cast = null }]) => [name, type, cast]);
  return {
    release: version,
    // Upper and lower case follow the runtime's Unicode.
    transformers: digest(
      steps.map(({ transformer, config }) => [transformer, config ?? null, process.versions.unicode ?? null]),
    ),
    settings: digest([
      ...named.map((names) => names ?? null),
      ...[ruled, types, [...config.renamedColumns], hashing, config.staging.chunkSize],
    ]),
    erasures: digest([hmacs, spellings, successors].map((each) => [...each].map(String).sort())),
  };
}

function whyNotFrom(saved: SavedCursor | undefined, terms: Terms, { newest }: History): string | undefined {
  if (newest.number === 0) return "this is the first snapshot";
  if (saved?.snapshot !== newest.number)
    return "the last snapshot has no cursor, as after an erasure, an upgrade or a store put back from a backup";
  if (saved.moved) return "the store was put back from a backup";
  const changed = (Object.keys(CHANGED) as (keyof Terms)[]).find((name) => saved.terms[name] !== terms[name]);
  if (changed) return CHANGED[changed];
  return saved.terms.zones === null || saved.terms.zones === sumOf(saved.zones) ? undefined : LOST;
}

function needsAll(config: PipelineConfig, { layouts }: History): string | undefined {
  if (isRowKey(config.key ?? layouts.at(-1)?.key ?? config.defaultKey)) return "the table has no key";
  const step = config.transformers.source.find(({ transformer }) => transformers[transformer]?.needsAllRows);
  return step && `the transformer ${step.transformer} looks across rows`;
}

export interface ReadWishes {
  /** Read every row, and check the reads of changes against that. */
  reconcile?: boolean;
  /** Nothing will be sealed. */
  rehearsal?: boolean;
}

/** What to ask the source for, and why that is every row, if it is. */
export function askFor(
  config: PipelineConfig,
  history: History,
  { saved, terms, erased }: { saved?: SavedCursor; terms: Terms; erased: ErasedKeys },
  { reconcile = false, rehearsal = false }: ReadWishes,
): { since: Since; reason?: string } {
  const unusable = whyNotFrom(saved, terms, history);
  const hours = config.fullReadHours;
  const due = hours !== null && saved !== undefined && Math.abs(saved.hoursSinceFull) >= hours;
  const check = reconcile
    ? "the run was asked to reconcile"
    : due
      ? `a full read is due every ${counted(hours, "hour")}, to check the reads of changes`
      : undefined;
  const since = {
    cursor: unusable ? null : (saved?.cursor ?? null),
    checking: !unusable && check !== undefined,
    reader: keyHmac(erased.secret, "\0reader").toString("hex", 0, 8),
    needsAll: needsAll(config, history),
    rehearsal,
  };
  return { since, reason: unusable ?? check };
}
