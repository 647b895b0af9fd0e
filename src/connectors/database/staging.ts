import { quote } from "../../base/index.js";
import { type Cell, describeKey, type Row } from "../../rows/index.js";
import type { TableWrite } from "../types.js";
import { widerType } from "./columns.js";
import { fitter } from "./fit.js";
import { keyFitter } from "./fit-key.js";
import type { Misfit } from "./fit-opaque.js";
import type { Field, TableColumn } from "./relations.js";
import { DatabaseError } from "./sessions.js";
import type { TableSettings } from "./settings.js";
import type { TargetTable } from "./target.js";
import type { Dialect, Session } from "./types.js";

/** One delivery in progress. */
export interface Work extends TargetTable {
  dialect: Dialect;
  session: Session;
  settings: TableSettings;
  /** The table was created in this transaction. */
  created: boolean;
  /** Rows go straight into it, through no temporary table. */
  direct: boolean;
  /** Where Rowtrail's own constraints must make room for a value. */
  room?: Room;
  /** Nothing is committed, so the table can't be changed where that would commit. */
  trial?: boolean;
}

export interface Room {
  /** Whether the column is NOT NULL only because the source's is. */
  isRequired(column: TableColumn): boolean;
  allowNull(column: TableColumn): Promise<void>;
  beforeWidening(): Promise<void>;
}

export type Counts = Record<"upserts" | "deletes" | "added", number>;

export const UPSERTS = "rowtrail_upserts";
export const DELETES = "rowtrail_deletes";

export function keyText({ keys }: Pick<TargetTable, "keys">, values: Row): string {
  return describeKey(
    keys.map((field) => field.column.name),
    values,
  );
}

const numbered = ({ copy }: TargetTable, fields: Field[]) => (copy ? [...fields, copy] : fields);

const IS_NULL: Misfit = { reason: "is NULL", hopeless: true };

interface Refusal {
  field: Field;
  row: Row;
  misfit: Misfit;
}

/** Turns delivered rows into rows of the fields, or finds the first value that doesn't fit. */
function fitRows(work: Work, owned: boolean, readBack: readonly string[], rows: Row[]): Row[] | Refusal {
  const { dialect, settings, keys, updated, table, copy } = work;
  const options = { system: dialect.system, verbatim: owned };
  function fitterOf(field: Field) {
    const { source, column } = field;
    const isReadBack = !copy && readBack.includes(source.name);
    if (!isReadBack && !keys.includes(field)) return fitter(source, column, options);
    return keyFitter(source, column, { ...options, readBack: isReadBack });
  }
  function isRequired(field: Field): boolean {
    if (!copy && keys.includes(field)) return true;
    if (field.column.nullable) return false;
    // A trigger may fill the column in, and a skipped column isn't written to a row that exists.
    return (
      work.room?.isRequired(field.column) || (!table.hasTriggers && (copy !== undefined || updated.includes(field)))
    );
  }
  const steps = numbered(work, work.fields).map((field) => ({
    field,
    toColumn: fitterOf(field),
    required: isRequired(field),
  }));
  // Most rows need no change, and copying them all would cost more than checking them.
  const aligned = steps.every(({ field }, at) => field.index === at);
  const fitted: Row[] = [];
  for (const row of rows) {
    let cells = aligned ? row : [];
    let at = 0;
    for (const { field, toColumn, required } of steps) {
      const cell = row[field.index] ?? null;
      const value = cell === null || (cell === "" && settings.emptyAsNull) ? null : toColumn(cell);
      if (value === null && required) return { field, row, misfit: IS_NULL };
      if (value !== null && typeof value !== "string") return { field, row, misfit: value };
      if (cells === row && value !== cell) cells = [...row];
      if (cells !== row) cells[at] = value;
      at++;
    }
    fitted.push(cells);
  }
  return fitted;
}

/** A key that its columns can't hold isn't in the table, so there is nothing to delete. */
export function fitKeys(work: Work, owned: boolean, rows: Row[]): Row[] {
  const { dialect, keys, copy } = work;
  const options = { system: dialect.system, verbatim: owned, readBack: false };
  const fits = numbered(work, keys).map((field) => keyFitter(field.source, field.column, options));
  const fit = (cell: Cell, at: number) => (cell !== null ? fits[at]?.(cell) : copy && null);
  return rows
    .map((row) => row.map(fit))
    .filter((cells): cells is Row => cells.every((cell) => cell === null || typeof cell === "string"));
}

function refuse(work: Work, { field, row, misfit }: Refusal): DatabaseError {
  const { dialect, table, keys } = work;
  const { column } = field;
  const cell = row[field.index] || null;
  const isKey = !work.copy && keys.includes(field);
  const wider = cell === null || misfit.hopeless ? undefined : widerType(dialect, field, cell, isKey);
  const key = keyText(
    work,
    keys.map(({ index }) => row[index] ?? null),
  );
  const value = cell === null ? "it" : quote(cell);
  const alter = wider ? `Run ${dialect.alterColumn(table.sql, column, wider)}; or change` : "Change";
  const advice = misfit.advice ?? `${alter} the value in the source, its query or a transformer.`;
  return new DatabaseError(
    "VALUE_DOES_NOT_FIT",
    `the column ${quote(column.name)} (${column.native}) can't take the value of the row ${key}: ` +
      `${value} ${misfit.reason}. ${advice}`,
  );
}

/** Checks every value against its column, widening those of Rowtrail's own table, and loads the rows. */
export async function stage(
  work: Work,
  delivery: Pick<TableWrite, "owned" | "readBack" | "batches">,
  signal: AbortSignal,
): Promise<Counts> {
  const { session, dialect, table, fields, keys, created } = work;
  const owned = created || delivery.owned;
  const { readBack = [] } = delivery;
  const direct = work.direct && session.loadNew;
  const [upserts, deletes] = [work.temporary(UPSERTS), work.temporary(DELETES)];
  const [upserted, deleted] = [numbered(work, fields), numbered(work, keys)];
  async function createStages() {
    await session.createStage(upserts, upserted, work.copy ? [work.copy] : keys);
    await session.createStage(deletes, deleted, work.copy && [work.copy]);
  }
  let staging = direct ? Promise.resolve() : undefined;
  const keyOfUpsert = (row: Row) =>
    keyText(
      work,
      keys.map((field) => row[fields.indexOf(field)] ?? null),
    );

  async function makeRoom(refusal: Refusal) {
    const { field, row, misfit } = refusal;
    if (misfit === IS_NULL && work.room?.isRequired(field.column)) return work.room.allowNull(field.column);
    const isKey = keys.includes(field);
    const cell = row[field.index] ?? "";
    const native = owned && !work.trial && !misfit.hopeless && widerType(dialect, field, cell, isKey && !work.copy);
    if (!native) throw refuse(work, refusal);
    await work.room?.beforeWidening();
    await session.widen(table, field, native, direct ? [] : isKey ? [upserts, deletes] : [upserts], isKey);
    const widened = (await session.describe(table.sql))?.columns.find(({ name }) => name === field.column.name);
    // A server may accept a type and give less than it names.
    if (!widened || widened.native === field.column.native) throw refuse(work, refusal);
    Object.assign(field.column, widened);
  }

  const counts = { upserts: 0, deletes: 0, added: 0 };
  // The server takes in one batch while the next is fetched and fitted.
  let loading = Promise.resolve();
  for await (const batch of delivery.batches) {
    signal.throwIfAborted();
    if (batch.upserts.length + batch.deletes.length === 0) continue;
    staging ??= createStages();
    await staging;
    let fitted = fitRows(work, owned, readBack, batch.upserts);
    while (!Array.isArray(fitted)) {
      await loading;
      await makeRoom(fitted);
      fitted = fitRows(work, owned, readBack, batch.upserts);
    }
    const rows = fitted;
    const gone = created ? [] : fitKeys(work, owned, batch.deletes);
    counts.upserts += rows.length;
    counts.added += batch.added ?? 0;
    counts.deletes += gone.length;
    const send = direct
      ? direct(table.sql, fields, rows, keyOfUpsert)
      : () => session.load(upserts, upserted, rows, keyOfUpsert);
    await loading;
    if (gone.length > 0) await session.load(deletes, deleted, gone, (row) => keyText(work, row)).done;
    if (rows.length === 0) continue;
    const { sent, done } = send();
    loading = done;
    // Fitting the next batch keeps this thread too busy to send this one.
    await Promise.race([sent, done]);
  }
  await loading;
  return counts;
}
