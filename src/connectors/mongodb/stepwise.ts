// On a standalone server, and in a delivery that is too large for a transaction, each document is a step of its own.

import { causeOf, DatabaseError } from "../database/sessions.js";
import type { StepOutcome, Stepwise } from "../steps.js";
import { OUTCOME_UNKNOWN, type WriteShape } from "../types.js";
import { fieldsFor } from "./addresses.js";
import { createCollection, findWritable, followKey, renameFields } from "./collection.js";
import { planEdits, type Refuse, type Work } from "./edits.js";
import { send } from "./send.js";
import { openServer, type Place } from "./server.js";
import type { CollectionSettings } from "./settings.js";

/** The server ends a command that takes longer. */
const COMMAND_SECONDS = 20;

export function inSteps(place: Place, settings: CollectionSettings): Stepwise<WriteShape> {
  return {
    batchSize: 2_000,
    settleSeconds: COMMAND_SECONDS,
    async open({ confirm, signal, ...shape }) {
      const server = await openServer(place, signal);
      let work: Work;
      try {
        const found = await findWritable(server, settings.collection);
        work = { server, settings, shape, fields: fieldsFor(server.driver, shape), collation: found?.collation };
        await confirm();
        if (!found) await createCollection(work, shape.key);
        await renameFields(work, shape);
        await followKey(work, shape);
      } catch (error) {
        await server.close();
        throw server.explain(error);
      }
      return {
        close: server.close,
        async write(action, steps) {
          const outcomes = steps.map((): StepOutcome => ({ state: "done" }));
          const refuse: Refuse = (at, { message, code }) => {
            // A later step may free the unique value.
            outcomes[at] = { state: "refused", reason: message.replace(/\.$/, ""), early: code === "KEY_COLLISION" };
          };
          let sent = false;
          try {
            const rows = steps.map(({ address, row }) => (action === "delete" ? address : row));
            await send(work, (await planEdits(work, action, rows, refuse)).edits, refuse, async () => {
              await confirm();
              sent = true;
              return { maxTimeMS: COMMAND_SECONDS * 1000 };
            });
            return outcomes;
          } catch (error) {
            const message = `a write didn't end (${causeOf(error)}), so part of it may have happened. The next run finishes it.`;
            throw server.explain(
              sent ? new DatabaseError(OUTCOME_UNKNOWN, message, { transient: true, cause: error }) : error,
            );
          }
        },
      };
    },
  };
}
