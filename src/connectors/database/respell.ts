// Only the server knows that it will give `P1D` back as `1 day`. It is asked by way of a temporary table, through the
// very steps of a delivery and a read, in a transaction that is rolled back.

import { RowtrailError } from "../../base/index.js";
import type { Cell, Column } from "../../rows/index.js";
import { parsedBatches } from "../batches.js";
import type { TableRead } from "../types.js";
import { named } from "./columns.js";
import { fitter } from "./fit.js";
import type { Field, Table, TableColumn } from "./relations.js";
import { withSession } from "./sessions.js";
import type { Database, Session } from "./types.js";

/** Each costs a connection. Values that the server refuses will fail the delivery anyway. */
const MAX_REFUSALS = 30;

/** `rows` hold a number and a value. */
async function roundTrip({ dialect }: Database, session: Session, value: Field, rows: string[][]) {
  const flags = { nullable: true, hasDefault: false, generated: false, identity: false, selfReference: false };
  const column: TableColumn = { name: "n", native: "bigint", capacity: { type: "integer" }, ...flags };
  const number: Field = { source: { name: "n", type: "integer" }, index: 0, column, staged: "c0" };
  const stage = dialect.temporary("rowtrail_spellings");
  await session.createStage(stage, [number, value]);
  await session.load(stage, [number, value], rows, () => "").done;
  const sql = `(SELECT ${dialect.staged("s", number)} AS n, ${dialect.staged("s", value)} AS v FROM ${stage} AS s)`;
  const read = await session.stream({ sql, columns: [column, { ...value.column, name: "v" }] });
  const back = [];
  for await (const batch of parsedBatches({ ...read, place: stage, columns: [], close: session.close }))
    back.push(batch);
  return back.flat();
}

export const respells = ({ generated, capacity }: TableColumn) =>
  !generated && Boolean(capacity.opaque || capacity.single);

export function respeller(database: Database, table: Table, signal: AbortSignal): TableRead["respeller"] {
  const { system } = database.dialect;
  return (source: Column) => {
    const column = named(table.columns, source.name);
    if (!column || !respells(column)) return undefined;
    if (source.native?.system === system && source.native.type === column.native) return undefined;
    const field = { source, index: 1, column, staged: "c1" };
    const fit = fitter(source, column, { system, verbatim: false });
    let refusals = 0;
    return async (cells) => {
      const spellings: Cell[] = cells.map(() => null);
      async function ask(rows: string[][]): Promise<void> {
        if (rows.length === 0) return;
        try {
          const trip = (session: Session) => roundTrip(database, session, field, rows);
          for (const [at, cell = null] of await withSession(database, "write", table.label, signal, trip)) {
            spellings[Number(at)] = cell;
          }
        } catch (error) {
          if (!(error instanceof RowtrailError) || error.transient || signal.aborted) throw error;
          if (++refusals > MAX_REFUSALS || rows.length === 1) return;
          await ask(rows.slice(0, rows.length >> 1));
          await ask(rows.slice(rows.length >> 1));
        }
      }
      await ask(cells.map(fit).flatMap((text, at) => (typeof text === "string" ? [[String(at), text]] : [])));
      return spellings;
    };
  };
}
