import { checkReason, type Erased, eraseRow, previewErasure, previewInStore, readmitRow } from "../audit/index.js";
import { RowtrailError } from "../base/index.js";
import type { Cascade } from "../connectors/index.js";
import { openHistory, type Pipeline } from "../history/index.js";
import type { WorkOptions } from "../runs/index.js";
import { type Asker, permitted, requireWhole } from "./access.js";
import { encodeKey, type GivenKey } from "./keys.js";
import { type KnownPipeline, storedTable } from "./names.js";

interface EraseOptions extends WorkOptions {
  key: GivenKey;
  reason: string;
  keepDestination?: boolean;
  /** In a group: also the rows that have ever referred to it, except through the foreign keys in `notThrough`. */
  related?: boolean;
  notThrough?: string[];
  /** Only tells what would be removed, and what would go with it in the destination. */
  dryRun?: boolean;
  /** Is told what the store has of the key, before anything is erased. */
  confirm?(found: Erased, pipeline: KnownPipeline): Promise<boolean>;
  /** Called once the erasure begins, for options that mustn't apply while a person is asked. */
  onStart?(): WorkOptions;
}

export async function eraseByKey(
  caller: Asker,
  name: string,
  { dryRun, confirm, onStart, related: wanted, notThrough, ...options }: EraseOptions,
): Promise<{ pipeline: Pipeline; erasure: Erased & { cascades?: Cascade[] } }> {
  const asker = permitted(caller, "ADMINISTER");
  const pipeline = await storedTable(asker, name);
  if (wanted) requireWhole(asker.viewer, pipeline);
  else if (notThrough?.length)
    throw new RowtrailError("BAD_USAGE", "--not-through (notThrough) goes with --related (related).");
  const key = encodeKey(await openHistory(asker.db, pipeline.id), options.key);
  const related = wanted ? { config: asker.config, notThrough } : undefined;
  const request = { ...options, key, related, config: pipeline.config, by: asker.viewer.name };
  if (dryRun) return { pipeline, erasure: await previewErasure(asker.store, pipeline, request) };
  checkReason(request.reason);
  const shown = confirm && (await previewInStore(asker.store, pipeline, request));
  if (shown && !(await confirm(shown, pipeline))) throw new RowtrailError("CANCELLED", "Nothing was erased.");
  const agreed = { related: related && { ...related, agreed: shown?.tables } };
  return { pipeline, erasure: await eraseRow(asker.store, pipeline, { ...request, ...agreed, ...onStart?.() }) };
}

export async function readmitByKey(
  caller: Asker,
  name: string,
  options: WorkOptions & { key: GivenKey },
): Promise<Pipeline> {
  const asker = permitted(caller, "ADMINISTER");
  const pipeline = await storedTable(asker, name);
  const key = encodeKey(await openHistory(asker.db, pipeline.id), options.key);
  await readmitRow(asker.store, pipeline, { ...options, key, by: asker.viewer.name });
  return pipeline;
}
