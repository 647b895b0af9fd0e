// What a decision would cover, for a person to see before making it.

import { RowtrailError } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import {
  coversAnything,
  type Decision,
  type Scope,
  type Selection,
  type Shown,
  scopeOf,
  seenCascades,
} from "../delivery/index.js";
import type { SideEffect } from "../gate/index.js";
import { readPipeline } from "../history/index.js";
import { type Lease, newestPosition, type Store } from "../store/index.js";
import { alreadyApproved, partsOf, readDecidable } from "./decision-parts.js";
import type { Run } from "./runs.js";

export interface PreviewPart extends Scope {
  pipelineId: number;
  selection: Selection | undefined;
  /** It goes along because the selected changes need it. */
  needed: boolean;
  approvalsNeeded: number;
  cascades: SideEffect[];
}

export interface Preview {
  verdict: Decision["verdict"];
  shown: Shown;
  parts: PreviewPart[];
  commentRequired: boolean;
  /** Why the decision would be refused. */
  refusal?: RowtrailError;
}

const REFUSALS = ["NEEDS_MORE", "OWN_RESTORE"];

/** A preview waits for no sync, and so may write nothing. */
function readingOnly({ sql }: Store, ownerId: number, signal: AbortSignal): Lease {
  const write = () => Promise.reject(new Error("a preview can't write"));
  return { pipelineId: ownerId, ownerId, token: 0, db: sql, signal, write };
}

/** It takes along what the selected changes need. With `decision.shown`, it has what is left of that earlier preview. */
export async function previewDecision(
  store: Store,
  config: PipelineConfig | undefined,
  run: Run,
  given: Decision,
  signal: AbortSignal,
): Promise<Preview> {
  const { sql: db } = store;
  const { groupId, id } = await readPipeline(db, run.pipelineId);
  // The position is read first, so that a decision never covers more than is found below.
  const position = given.shown?.position ?? (await newestPosition(db));
  const decision = { ...given, withNeeded: true };
  const preview: Preview = {
    verdict: given.verdict,
    shown: { position, columns: [] },
    parts: [],
    commentRequired: false,
  };
  try {
    const { parts, deferred } = await partsOf(readingOnly(store, groupId ?? id, signal), config, run, decision);
    let repeats = false;
    for (const part of parts) {
      const table = await readDecidable(db, part);
      if (!table.open) continue;
      const pipelineId = table.pipeline.id;
      const earlier = preview.parts.filter((each) => each.pipelineId === pipelineId);
      const besides = earlier.flatMap((each) => each.parts);
      const scope = await scopeOf(db, table, { ...decision, only: part.selection }, { deferred, besides });
      if (earlier.some(({ columnHolds }) => columnHolds.length > 0)) scope.columnHolds = [];
      repeats ||= scope.repeats;
      if (scope.takesColumns) preview.shown.columns.push(pipelineId);
      if (!coversAnything(scope)) continue;
      preview.commentRequired ||= part.config?.gate.requireComment === true;
      preview.parts.push({
        ...scope,
        pipelineId,
        selection: part.selection,
        needed: part.needed === true,
        approvalsNeeded: table.quorum.needed,
        cascades: given.verdict === "APPROVED" && earlier.length === 0 ? await seenCascades(db, table, decision) : [],
      });
    }
    return repeats && preview.parts.length === 0 ? { ...preview, refusal: alreadyApproved(decision) } : preview;
  } catch (error) {
    if (error instanceof RowtrailError && REFUSALS.includes(error.code))
      return { ...preview, parts: [], refusal: error };
    throw error;
  }
}
