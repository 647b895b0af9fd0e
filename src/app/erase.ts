import {
  checkReason,
  countErasable,
  type Erased,
  type Erasure,
  eraseRow,
  previewErasure,
  readmitRow,
} from "../audit/index.js";
import { RowtrailError } from "../base/index.js";
import type { Cascade } from "../connectors/index.js";
import { openHistory, type Pipeline } from "../history/index.js";
import type { WorkOptions } from "../runs/index.js";
import { type Asker, requirePermission } from "./access.js";
import { encodeKey, type GivenKey } from "./keys.js";
import { type KnownPipeline, storedTable } from "./names.js";

interface EraseOptions extends WorkOptions {
  key: GivenKey;
  reason: string;
  keepDestination?: boolean;
  /** Only tells what would be removed, and what would go with it in the destination. */
  dryRun?: boolean;
  /** Is told what the store has of the key, before anything is erased. */
  confirm?(found: Erasure, pipeline: KnownPipeline): Promise<boolean>;
  /** Called once the erasure begins, for options that mustn't apply while a person is asked. */
  onStart?(): WorkOptions;
}

export async function eraseByKey(
  asker: Asker,
  name: string,
  { dryRun, confirm, onStart, ...options }: EraseOptions,
): Promise<{ pipeline: Pipeline; erasure: Erased & { cascades?: Cascade[] } }> {
  requirePermission(asker.viewer, "ADMINISTER");
  const pipeline = await storedTable(asker, name);
  const key = encodeKey(await openHistory(asker.db, pipeline.id), options.key);
  const request = { ...options, key, config: pipeline.config, by: asker.viewer.name };
  if (dryRun) return { pipeline, erasure: await previewErasure(asker.store, pipeline, request) };
  checkReason(request.reason);
  if (confirm && !(await confirm(await countErasable(asker.store.sql, pipeline, key), pipeline))) {
    throw new RowtrailError("CANCELLED", "Nothing was erased.");
  }
  return { pipeline, erasure: await eraseRow(asker.store, pipeline, { ...request, ...onStart?.() }) };
}

export async function readmitByKey(
  asker: Asker,
  name: string,
  options: WorkOptions & { key: GivenKey },
): Promise<Pipeline> {
  requirePermission(asker.viewer, "ADMINISTER");
  const pipeline = await storedTable(asker, name);
  const key = encodeKey(await openHistory(asker.db, pipeline.id), options.key);
  await readmitRow(asker.store, pipeline, { ...options, key, by: asker.viewer.name });
  return pipeline;
}
