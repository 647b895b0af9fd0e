import { encodeKey, storedTable } from "../app/index.js";
import { quote, visible } from "../base/index.js";
import { type DecisionEvent, decisionsById, type Outcome, outcomesOf, readDestination } from "../delivery/index.js";
import {
  type History,
  idsBetween,
  isErased,
  openHistory,
  type RowEvent,
  readErasedKeys,
  rowEvents,
  type Snapshot,
  snapshotsByNumber,
} from "../history/index.js";
import { changeToJson } from "../rows/index.js";
import { changeLines } from "./changes.js";
import { changeFilter, type FilterOptions } from "./filters.js";
import { type ListOptions, limitOf, linesOf, moreLine } from "./lists.js";
import { jsonText, print, stream } from "./output.js";
import { withProjectToRead } from "./project.js";
import { colours, time } from "./text.js";

interface HistoryOptions extends ListOptions, FilterOptions {
  since?: Date;
  until?: Date;
}

const NO_OUTCOME = "not delivered on its own: a later change overtook it, or the destination didn't need it";

interface Entry extends RowEvent {
  sealed: Snapshot | undefined;
  outcome: Outcome | undefined;
  decision: DecisionEvent | undefined;
}

async function withOutcomes({ db, pipelineId }: History, events: RowEvent[]): Promise<Entry[]> {
  const [ids, numbers] = [events.map(({ id }) => id), events.map(({ snapshot }) => snapshot)];
  const snapshots = new Map((await snapshotsByNumber(db, pipelineId, numbers)).map((each) => [each.number, each]));
  const outcomes = new Map((await outcomesOf(db, pipelineId, ids)).map((each) => [each.id, each]));
  const decisionIds = [...outcomes.values()].flatMap(({ decisionId }) => decisionId ?? []);
  const decisions = new Map((await decisionsById(db, decisionIds)).map((each) => [each.subject, each]));
  return events.map((event) => {
    const outcome = outcomes.get(event.id);
    const decision = outcome?.decisionId ? decisions.get(outcome.decisionId) : undefined;
    return { ...event, sealed: snapshots.get(event.snapshot), outcome, decision };
  });
}

function toJson({ snapshot, sealed, change, outcome, decision }: Entry) {
  const decided = decision && {
    verdict: decision.data.verdict,
    decidedBy: decision.data.decidedBy,
    at: decision.at,
    comment: decision.note,
  };
  return {
    snapshot,
    at: sealed?.createdAt,
    run: sealed?.runId,
    ...changeToJson(change),
    outcome: outcome ? { state: outcome.state, deliveredAt: outcome.deliveredAt, decision: decided ?? null } : null,
  };
}

function describeOutcome({ state, deliveredAt }: Outcome, decision: DecisionEvent | undefined): string {
  if (state === "HELD") return colours.yellow("held for review");
  const person = decision?.data.decidedBy;
  const by = decision && person ? `${visible(person)} at ${time(decision.at)}` : "the gate's policy";
  const comment = decision?.note ? `: ${visible(JSON.stringify(decision.note))}` : "";
  if (state === "WITHHELD") return `${colours.red("withheld")}; rejected by ${by}${comment}`;
  const arrival = state === "DELIVERED" ? colours.green("delivered") : colours.yellow("not yet delivered");
  return `${arrival}${deliveredAt ? ` ${time(deliveredAt)}` : ""}; approved by ${by}${comment}`;
}

function entryLines(
  { snapshot, sealed, change, outcome, decision }: Entry,
  delivers: boolean,
  { full }: HistoryOptions,
): string[] {
  const remark = colours.dim(`snapshot ${snapshot}${sealed ? `, ${time(sealed.createdAt)}` : ""}`);
  const lines = changeLines(change, { full, remark });
  if (outcome) return [...lines, `  ${describeOutcome(outcome, decision)}`];
  return delivers ? [...lines, `  ${colours.dim(NO_OUTCOME)}`] : lines;
}

export function history(name: string, key: string, options: HistoryOptions): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const pipeline = await storedTable(project, name);
    const delivers =
      pipeline.config?.gated ?? (await readDestination(project.store.sql, pipeline.id)).identity !== null;
    const log = await openHistory(project.store.sql, pipeline.id);
    const filter = {
      ...changeFilter(log, options),
      key: encodeKey(log, { text: key }),
      ...(await idsBetween(log, options)),
    };
    const limit = limitOf(options);
    let total = 0;
    // A limit keeps the newest changes, which the log gives last.
    async function* entries(): AsyncGenerator<Entry[]> {
      let newest: RowEvent[] = [];
      for await (const events of rowEvents(log, filter)) {
        total += events.length;
        if (Number.isFinite(limit)) newest = [...newest, ...events].slice(-limit);
        else yield withOutcomes(log, events);
      }
      if (newest.length > 0) yield withOutcomes(log, newest);
    }
    await stream(
      linesOf(entries(), (entry) => (options.json ? [jsonText(toJson(entry))] : entryLines(entry, delivers, options))),
    );
    if (options.json) return;
    if (total === 0 && isErased(await readErasedKeys(log.db, pipeline), filter.key))
      return print("This key was erased, along with its history. Syncs skip it.");
    const filtered = options.kind ?? options.column ?? options.since ?? options.until;
    if (total === 0) await print(`The key ${visible(quote(key))} has no ${filtered ? "such changes" : "history"}.`);
    if (total > limit) await print(moreLine(limit, total, "newest"));
  });
}
