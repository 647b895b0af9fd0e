import { RowtrailError } from "../../base/index.js";
import { forgetDestination } from "../../delivery/index.js";
import { discardStaging, historyEvent, keyHmac, lockPipeline, readErasures } from "../../history/index.js";
import { append, type Transaction } from "../../store/index.js";

/** Forgets that a key was erased. What the erasure removed stays removed. */
export async function readmitKey(tx: Transaction, pipelineId: number, key: string, by: string): Promise<void> {
  const { erasureSecret } = await lockPipeline(tx, pipelineId);
  const given = keyHmac(erasureSecret, key).toString("hex");
  const erasures = (await readErasures(tx, pipelineId)).filter(({ hmac, later }) => hmac === given || later === given);
  if (erasures.length === 0)
    throw new RowtrailError("NOT_ERASED", "This key isn't erased. Type it as it was typed for the erasure.");
  // An interrupted run would resume from chunks that lack the row.
  await discardStaging(tx, pipelineId);
  // The log knows nothing of a row that the destination still has.
  if (erasures.some(({ state }) => state !== "DELETED")) await forgetDestination(tx, pipelineId);
  await append(
    tx,
    erasures.map(({ hmac }) => historyEvent("RowReadmitted", { pipelineId }, { by, hmac })),
  );
}
