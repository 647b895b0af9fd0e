import { RowtrailError } from "../../base/index.js";
import { forgetDestination } from "../../delivery/index.js";
import {
  discardStaging,
  historyEvent,
  keyHmac,
  lockPipeline,
  openHistory,
  ownKey,
  readErasures,
} from "../../history/index.js";
import { eraOf, eraPrefix, identityOf } from "../../rows/index.js";
import { append, type Transaction } from "../../store/index.js";

/** Forgets that a key was erased. What the erasure removed stays removed. */
export async function readmitKey(tx: Transaction, pipelineId: number, key: string, by: string): Promise<void> {
  const { erasureSecret } = await lockPipeline(tx, pipelineId);
  const { layouts } = await openHistory(tx, pipelineId);
  const eras = new Map(layouts.map((layout) => [layout.era ?? 0, ownKey(layout).columns.map(identityOf).join("\0")]));
  // The pipeline may have had the same key before.
  const given = [...eras]
    .filter(([, columns]) => columns === eras.get(eraOf(key)))
    .map(([era]) => eraPrefix(era) + key.slice(eraPrefix(eraOf(key)).length))
    .concat(key)
    .map((each) => keyHmac(erasureSecret, each).toString("hex"));
  const erasures = (await readErasures(tx, pipelineId)).filter(
    ({ hmac, later }) => given.includes(hmac) || given.includes(later ?? ""),
  );
  if (erasures.length === 0) {
    const advice =
      eras.size > 1
        ? "Give the last key that the row had, with its columns' names"
        : "Type it as it was typed for the erasure";
    throw new RowtrailError("NOT_ERASED", `This key isn't erased. ${advice}.`);
  }
  // An interrupted run would resume from chunks that lack the row.
  await discardStaging(tx, pipelineId);
  // The log knows nothing of a row that the destination still has.
  if (erasures.some(({ state }) => state !== "DELETED")) await forgetDestination(tx, pipelineId);
  await append(
    tx,
    erasures.map(({ hmac }) => historyEvent("RowReadmitted", { pipelineId }, { by, hmac })),
  );
}
