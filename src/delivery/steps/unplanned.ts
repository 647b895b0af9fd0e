// Writes that aren't planned changes, and are harmless to repeat: an erased row's delete, a new key, an empty table.

import { RowtrailError } from "../../base/index.js";
import type { StepTurn, Stepwise, TableWrite, WriteShape } from "../../connectors/index.js";
import type { Lease } from "../../store/index.js";
import { ACTIONS, type ActionStep, callsOf, stepsOf } from "./changes.js";
import { permits } from "./permit.js";

/** Upserts are of rows that are there. It tries every row, and then throws if one wasn't written. */
export async function writeUnplanned(
  lease: Lease,
  stepwise: Stepwise<WriteShape>,
  write: WriteShape & Pick<TableWrite, "batches" | "first"> & Pick<StepTurn, "keepCascaded">,
): Promise<void> {
  if (write.first) await writeUnplanned(lease, stepwise, write.first);
  const turn = { confirm: permits(lease), signal: lease.signal };
  let fault: RowtrailError | undefined;
  async function send(steps: ActionStep[]): Promise<void> {
    const actions = ACTIONS.filter((each) => steps.some(({ action }) => action === each));
    const writer = await stepwise.open({ ...write, ...turn, actions });
    try {
      for (const action of actions) {
        const own = steps.filter((step) => step.action === action);
        for (const call of callsOf(own, writer.batchSizes?.[action] ?? stepwise.batchSize)) {
          await turn.confirm();
          const failed = (await writer.write(action, call)).find((outcome) => outcome.state !== "done");
          fault ??=
            failed &&
            new RowtrailError("ROWS_REFUSED", `A row's ${action} failed: ${failed.reason}.`, {
              transient: failed.state === "unknown",
            });
        }
      }
    } finally {
      await writer.close();
    }
  }
  let isOpened = false;
  for await (const batch of write.batches) {
    await send(stepsOf(write, batch));
    isOpened = true;
  }
  if (!isOpened) await send([]);
  if (fault) throw fault;
}
