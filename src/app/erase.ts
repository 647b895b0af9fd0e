import { checkReason, type Erased, eraseRow, previewErasure, previewInStore, readmitRow } from "../audit/index.js";
import { RowtrailError } from "../base/index.js";
import type { Cascade } from "../connectors/index.js";
import { openHistory, type Pipeline } from "../history/index.js";
import type { WorkOptions } from "../runs/index.js";
import { type Asker, permitted, requireWhole, whileAllowed } from "./access.js";
import { encodeKey, type GivenKey } from "./keys.js";
import { storedTable } from "./names.js";

interface EraseOptions extends WorkOptions {
  key: GivenKey;
  reason: string;
  keepDestination?: boolean;
  /** In a group: also the rows that have ever referred to it, except through the foreign keys in `notThrough`. */
  related?: boolean;
  notThrough?: string[];
  /** Only tells what would be removed, and what would go with it in the destination. */
  dryRun?: boolean;
  /** The related rows that a person has agreed to. */
  agreed?: { pipeline: string; rows: number }[];
}

async function requestOf(caller: Asker, name: string, given: EraseOptions) {
  const { dryRun: _dryRun, related: wanted, notThrough, agreed, ...options } = given;
  const asker = permitted(caller, "ADMINISTER");
  const pipeline = await storedTable(asker, name);
  if (wanted) requireWhole(asker.viewer, pipeline);
  else if (notThrough?.length)
    throw new RowtrailError("BAD_USAGE", "--not-through (notThrough) goes with --related (related).");
  const key = encodeKey(await openHistory(asker.db, pipeline.id), options.key);
  const related = wanted ? { config: asker.config, notThrough, agreed } : undefined;
  return {
    pipeline,
    request: {
      ...options,
      ...whileAllowed(asker, options),
      key,
      related,
      config: pipeline.config,
      by: asker.viewer.name,
    },
  };
}

/** What the store has of the key, before anything is erased. */
export async function erasableInStore(asker: Asker, name: string, options: EraseOptions) {
  const { pipeline, request } = await requestOf(asker, name, options);
  checkReason(request.reason);
  return { pipeline, found: await previewInStore(asker.store, pipeline, request) };
}

export async function eraseByKey(
  asker: Asker,
  name: string,
  options: EraseOptions,
): Promise<{ pipeline: Pipeline; erasure: Erased & { cascades?: Cascade[] } }> {
  const { pipeline, request } = await requestOf(asker, name, options);
  if (options.dryRun) return { pipeline, erasure: await previewErasure(asker.store, pipeline, request) };
  checkReason(request.reason);
  return { pipeline, erasure: await eraseRow(asker.store, pipeline, request) };
}

export async function readmitByKey(
  caller: Asker,
  name: string,
  options: WorkOptions & { key: GivenKey },
): Promise<Pipeline> {
  const asker = permitted(caller, "ADMINISTER");
  const pipeline = await storedTable(asker, name);
  const key = encodeKey(await openHistory(asker.db, pipeline.id), options.key);
  await readmitRow(asker.store, pipeline, { ...options, ...whileAllowed(asker, options), key, by: asker.viewer.name });
  return pipeline;
}
