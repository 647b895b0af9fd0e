import { verify } from "../audit/index.js";
import { RowtrailError } from "../base/index.js";
import { membersOf, type Pipeline } from "../history/index.js";
import { type Asker, may } from "./access.js";
import { storedPipeline } from "./names.js";

export interface Verification {
  pipeline: Pipeline;
  intact: boolean;
  head: string | null;
  problem: string | null;
  /** For a group. */
  tables: Verification[];
}

export const HIDDEN_PROBLEM =
  "The log isn't as it was written. The text may quote a key, so the role monitor doesn't see it.";

interface VerifyOptions {
  /** A hash from earlier, which the log must still have. */
  head?: string;
  signal: AbortSignal;
  /** Starts the reading when it is this request's turn. */
  inTurn<T>(work: () => Promise<T>): Promise<T>;
}

/** Verifies a pipeline, or a group with its tables. */
export async function verifyPipeline(
  asker: Asker,
  name: string,
  { head, signal, inTurn }: VerifyOptions,
): Promise<Verification> {
  const pipeline = await storedPipeline(asker, name);
  if (head !== undefined && !/^[0-9a-f]{64}$/i.test(head)) {
    throw new RowtrailError("BAD_USAGE", "That isn't a head. Give the 64 hex digits that an earlier verify returned.");
  }
  const heads = head === undefined ? [] : [head];
  const { pipelines, problems } = await inTurn(() => verify(asker.store, { pipeline: pipeline.name, heads, signal }));
  function verificationOf(each: Pipeline, found: typeof problems, tables: Verification[] = []): Verification {
    const message = found[0]?.message ?? null;
    const problem = message === null || may({ ...asker.viewer, on: each }, "READ_ROWS") ? message : HIDDEN_PROBLEM;
    const verified = pipelines.find((done) => done.pipeline === each.name);
    return {
      pipeline: each,
      intact: problem === null,
      head: (problem === null && verified?.head) || null,
      problem,
      tables,
    };
  }
  const members = pipeline.isGroup ? await membersOf(asker.store.sql, pipeline.id) : [];
  const problemsOf = (table: Pipeline) => problems.filter((problem) => problem.pipeline === table.name);
  return verificationOf(
    pipeline,
    problems,
    members.map((table) => verificationOf(table, problemsOf(table))),
  );
}
