import { type GroupConfig, memberConfig, type PipelineConfig } from "../../config/index.js";
import { type Column, keyColumnsOf, keyFromInput, namesOf } from "../../rows/index.js";
import type { Db } from "../../store/index.js";
import type { TransformerStep } from "../../transformers/index.js";
import { type ErasedKeys, isErased, readErasedKeys } from "../erasures.js";
import { openHistory } from "../history.js";
import type { Layout } from "../layouts.js";
import { findConfigured, membersOf } from "../pipelines.js";

/** What the errors of a pipeline that has something to hide may still say. */
export interface Privacy {
  /** Follows "since the pipeline". */
  reason: string;
  /** Texts that come from the configuration or name a stored column, and so from no row. */
  names: string[];
  /** Whether these values of the key's columns may be shown. */
  showsKey(key: Record<string, string>): boolean;
}

interface Stored {
  columns: Column[];
  layout?: Layout;
  erased?: ErasedKeys;
}

async function readStored(db: Db | undefined, config: PipelineConfig): Promise<Stored> {
  const pipeline = db && (await findConfigured(db, config));
  if (!db || !pipeline) return { columns: [] };
  const [{ layouts }, erased] = await Promise.all([openHistory(db, pipeline.id), readErasedKeys(db, pipeline)]);
  return {
    columns: [...pipeline.sourceColumns, ...layouts.flatMap(({ columns }) => columns)],
    layout: layouts.at(-1),
    erased: erased.hmacs.size > 0 ? erased : undefined,
  };
}

/** Every key and text of some settings, apart from a Static source's rows. */
function textsIn(settings: unknown): string[] {
  if (typeof settings === "string") return [settings];
  if (typeof settings !== "object" || settings === null) return [];
  if (Array.isArray(settings)) return settings.flatMap(textsIn);
  const entries = settings instanceof Map ? [...settings] : Object.entries(settings);
  return entries.flatMap(([name, value]) => (name === "static" ? [] : [name, ...textsIn(value)]));
}

const hasMask = (steps: readonly TransformerStep[]) => steps.some(({ transformer }) => transformer.startsWith("mask."));

function mayBeErased({ erased, layout }: Stored, key: Record<string, string>): boolean {
  if (!erased) return false;
  // A key that was shortened, or that isn't one of this layout, can't be looked up.
  if (!layout || Object.values(key).some((value) => value.endsWith("…"))) return true;
  try {
    // The row may have been erased under an earlier key.
    return layout.era !== undefined || isErased(erased, keyFromInput(keyColumnsOf(layout.columns, layout.key), key));
  } catch {
    return true;
  }
}

/** Undefined for a pipeline that has nothing to hide. */
export async function privacyOf(db: Db | undefined, config: PipelineConfig): Promise<Privacy | undefined> {
  const masking = Object.values(config.transformers).filter(hasMask);
  const read = await readStored(db, config).catch(() => undefined);
  if (masking.length === 0 && read && !read.erased) return undefined;
  const stored = read ?? { columns: [] };
  const key = stored.layout?.key ?? config.key ?? ["id"];
  // An erased key can't be recognised once a transformer has respelt it for the destination.
  const { source: _source, ...later } = config.transformers;
  const touched = textsIn([masking, stored.erased ? Object.values(later) : []]);
  const keyIsPlain = read !== undefined && !key.some((name) => touched.includes(name));
  return {
    reason: masking.length > 0 ? "masks columns" : read ? "has erased rows" : "may have erased rows",
    names: [...textsIn(config), ...namesOf(stored.columns), ...key],
    showsKey: (given) =>
      keyIsPlain && Object.keys(given).every((name) => key.includes(name)) && !mayBeErased(stored, given),
  };
}

/** A group's error may quote any of its tables. If one has something to hide, no table's values or keys are shown. */
export async function groupPrivacy(db: Db | undefined, group: GroupConfig): Promise<Privacy | undefined> {
  const stored = db && (await findConfigured(db, group).catch(() => undefined));
  const members = db && stored ? await membersOf(db, stored.id).catch(() => []) : [];
  const tables = members.flatMap(({ sourceTable }) => sourceTable ?? []);
  const { beside: _others, ...own } = group;
  let hiding = await privacyOf(db, { ...own, transformers: allSteps(group) });
  for (const table of tables) hiding ??= await privacyOf(db, memberConfig(group, table));
  const columns = members.flatMap(({ name, sourceColumns }) => [name, ...namesOf(sourceColumns)]);
  const names = [...columns, ...tables.flatMap(({ schema, name }) => [schema, name])];
  return hiding && { ...hiding, names: [...hiding.names, ...names], showsKey: () => false };
}

/** A table may mask columns before the store knows of it. */
function allSteps({ transformers, tables }: GroupConfig): PipelineConfig["transformers"] {
  const steps = tables.flatMap(({ overrides }) => Object.values(overrides?.transformers ?? {}).flat());
  return { ...transformers, source: [...transformers.source, ...steps] };
}
