// A table without transactions gets the statements of any other, a few rows at a time. They are harmless to repeat, so
// when one fails, halving the rows finds those that are to blame.
import { Readable } from "node:stream";
import { codeOf, RowtrailError } from "../../base/index.js";
import type { Action, Step, StepOutcome, StepTurn, Stepwise } from "../steps.js";
import { OUTCOME_UNKNOWN, type TableWrite, type WriteShape } from "../types.js";
import { deliver } from "./deliver.js";
import { causeOf, DatabaseError } from "./sessions.js";
import type { TableSettings } from "./settings.js";
import type { Database, Session } from "./types.js";

const ROW_FAULTS = [
  "VALUE_DOES_NOT_FIT",
  "KEY_COLLISION",
  "AMBIGUOUS_ROW",
  "DUPLICATE_IN_DESTINATION",
  "CONSTRAINT_VIOLATED",
];
/** These are found when all is written. The read that follows tells which rows they are about. */
const AFTERTHOUGHTS = ["WRITE_IGNORED", "OUTSIDE_QUERY"];

function writerOf(database: Database, settings: TableSettings, { confirm, signal, ...shape }: WriteShape & StepTurn) {
  /** `onWrite` is called before the first statement that writes rows. */
  async function send(action: Action, steps: Step[], vetted: boolean, onWrite = () => {}): Promise<void> {
    const unguarded = (session: Session): Session => ({
      ...session,
      admit: async (table) => session.admit?.(table, true),
      // Nothing would take a spare value back, so no row is parked on one.
      uniquesOf: async () => [],
      async attempt(work) {
        await confirm();
        onWrite();
        return session.attempt(work);
      },
    });
    const addresses = steps.map(({ address }) => address);
    const batch = {
      deletes: action === "delete" ? addresses : [],
      upserts: action === "delete" ? [] : steps.map(({ row }) => row),
      added: action === "create" ? steps.length : 0,
    };
    const noCascades = () => Promise.reject(new Error("A table without transactions has no foreign keys"));
    const write: TableWrite = {
      ...shape,
      mirror: undefined,
      first: undefined,
      batches: Readable.from([batch]),
      // A create that finds a row is refused, unless an earlier try may have put it there.
      others: vetted ? undefined : () => Readable.from([addresses]),
      witness: null,
      allowCascades: noCascades,
      keepCascaded: noCascades,
    };
    const connect: Database["connect"] = async (...request) => unguarded(await database.connect(...request));
    // Pipelines that share a table have different queries.
    const lock = `rowtrail steps ${settings.table} ${settings.query ?? ""}`;
    await deliver({ ...database, connect }, [{ settings, write }], { lock, confirm, signal });
  }

  async function write(action: Action, all: Step[]): Promise<StepOutcome[]> {
    let mayHaveWritten = false;
    async function sift(steps: Step[], vetted: boolean): Promise<StepOutcome[]> {
      let began = false;
      try {
        await send(action, steps, vetted, () => {
          began = true;
          mayHaveWritten = true;
        });
      } catch (error) {
        const code = codeOf(error) ?? "";
        if (ROW_FAULTS.includes(code)) {
          // Another step may free the unique value.
          const early = code === "DUPLICATE_IN_DESTINATION";
          if (steps.length === 1) return [{ state: "refused", reason: causeOf(error), early }];
          const half = Math.ceil(steps.length / 2);
          const first = await sift(steps.slice(0, half), vetted || began);
          return [...first, ...(await sift(steps.slice(half), vetted || began))];
        }
        if (!AFTERTHOUGHTS.includes(code)) throw error;
      }
      return steps.map(() => ({ state: "done" }));
    }
    return sift(all, false).catch((error) => {
      if (!mayHaveWritten || !(error instanceof RowtrailError)) throw error;
      const message = `${causeOf(error)}. The table has no transactions, so some rows may have been written.`;
      throw new DatabaseError(OUTCOME_UNKNOWN, message, { transient: error.transient, cause: error });
    });
  }
  return { prepare: () => send("delete", [], true), write };
}

export function inSteps(database: Database, settings: TableSettings): Stepwise<WriteShape> {
  return {
    batchSize: 2_000,
    // A statement that is still running locks the table, so a read waits for it.
    settleSeconds: 2,
    async open(turn) {
      const { prepare, write } = writerOf(database, settings, turn);
      await prepare();
      return { write, close: async () => {} };
    },
  };
}
