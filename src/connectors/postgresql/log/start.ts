// What comes before a run's snapshot: the publication, the slot, and who is writing.

import { setTimeout as sleep } from "node:timers/promises";
import type { LogMark, LogPlan } from "../../change-log.js";
import { TIMING } from "../../database/silence.js";
import { type LogTable, type Planned, readPlanned } from "./catalog.js";
import { createGuard } from "./guard.js";
import type { Line } from "./line.js";
import { readNeeds } from "./needs.js";
import { createPublication, protect, publish } from "./publication.js";
import { createSlot, dropSlot, type Positions, readPositions } from "./slot.js";
import { withStatus, writersOf } from "./transactions.js";

export interface Start extends Planned {
  name: string;
  /** The last run's. */
  mark: LogMark | null;
  positions: Positions;
  /** Why the slot has nothing for earlier cursors. */
  slotFault: string | undefined;
  /** By table. Any transaction that committed before `positions.written`, and that a later snapshot doesn't see, is here. */
  writers: LogMark["early"];
  early: LogMark["early"];
}

const SLOT_FAULTS = {
  missing: "its replication slot was gone",
  invalid: "the server had given its replication slot up",
  usable: "its publication was dropped or changed",
};

async function setUp(line: Line, plan: LogPlan, name: string, needs: Awaited<ReturnType<typeof readNeeds>>) {
  const { newPublication, newSlot, newGuard, changes, slot } = needs;
  // A slot can't decode what was written before its publication was there.
  if (newPublication || newSlot) await dropSlot(line, name, true);
  if (newGuard) await line.write(({ ask }) => createGuard(ask, name));
  if (newPublication) await createPublication(line, name);
  await publish(line, name, changes);
  const late = newSlot && !(await createSlot(line, name));
  const changed = newPublication || changes.missing.length + changes.surplus.length > 0;
  return {
    planned: changed ? await line.read(({ ask }) => readPlanned(ask, plan)) : needs.planned,
    slotFault: late
      ? "its replication slot can't be made until the transactions that are open on the server have ended"
      : newSlot
        ? SLOT_FAULTS[slot]
        : undefined,
  };
}

function byTable(tables: readonly LogTable[], writers: Awaited<ReturnType<typeof writersOf>>): LogMark["early"] {
  const of = ({ leaves }: LogTable) => writers.filter(({ table }) => leaves.some(({ oid }) => oid === table));
  return Object.fromEntries(tables.map((table) => [table.oid, [...new Set(of(table).map(({ xid }) => xid))]]));
}

/** The log lacks what a transaction wrote before its table was published. Most end in a moment, and are waited for. */
async function earlyWriters(line: Line, { tables, leaves }: Planned, mark: LogMark | null): Promise<LogMark["early"]> {
  const known = new Set(mark?.entries);
  const fresh = leaves.filter(({ entry }) => entry && !known.has(entry)).map(({ oid }) => oid);
  const found = byTable(tables, fresh.length > 0 ? await line.read(({ ask }) => writersOf(ask, fresh)) : []);
  const all = tables.map(({ oid }) => [oid, [...(found[oid] ?? []), ...(mark?.early[oid] ?? [])]] as const);
  let open = [...new Set(all.flatMap(([, xids]) => xids))];
  for (let tries = fresh.length > 0 ? 20 : 0; open.length > 0; tries--) {
    open = await line.read(({ ask }) => withStatus(ask, open, "in progress"));
    if (tries === 0 || open.length === 0) break;
    await sleep(TIMING.secondMs / 10, undefined, { signal: line.signal });
  }
  const left = all.map(([oid, xids]) => [oid, open.filter((xid) => xids.includes(xid))] as const);
  return Object.fromEntries(left.filter(([, xids]) => xids.length > 0));
}

export async function startRun(line: Line, plan: LogPlan, mark: LogMark | null, rehearsal: boolean): Promise<Start> {
  const name = plan.name ?? "";
  const needs = await line
    .read(({ ask }) => readNeeds(ask, plan))
    .catch(async (error: unknown) => {
      // Whatever stops the run, it mustn't leave the source's writers stopped too.
      if (!rehearsal) await protect(line, name).catch(() => {});
      throw error;
    });
  const { planned, slotFault } = rehearsal
    ? { planned: needs.planned, slotFault: needs.newSlot ? "a dry run makes no replication slot" : undefined }
    : await setUp(line, plan, name, needs);
  const early = await earlyWriters(line, planned, mark);
  return line.read(async ({ ask }) => {
    const positions = await readPositions(ask, name);
    const writers = await writersOf(
      ask,
      planned.leaves.map(({ oid }) => oid),
    );
    return { ...planned, name, mark, positions, slotFault, early, writers: byTable(planned.tables, writers) };
  });
}
