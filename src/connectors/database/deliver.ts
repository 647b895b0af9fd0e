import { codeOf, messageOf, quote } from "../../base/index.js";
import type { Witness, Write } from "../types.js";
import { admitCascades } from "./cascades.js";
import { refuseCollisions } from "./collisions.js";
import { watchOutcome } from "./outcome.js";
import { planStatements } from "./scope.js";
import { DatabaseError } from "./sessions.js";
import type { TableSettings } from "./settings.js";
import { type Counts, DELETES, keyText, stage, UPSERTS, type Work } from "./staging.js";
import type { Statements } from "./statements.js";
import { checkNames, columnsToAdd, createTable, targetOf } from "./target.js";
import type { Dialect, Session, Table } from "./types.js";
import { followWrites, withStamps, witnessOfNew } from "./witness.js";

export async function describeCreated(session: Session, name: string): Promise<Table> {
  const table = await session.describe(name);
  if (table) return table;
  throw new DatabaseError(
    "DATABASE_REFUSED",
    "the table was created, but this user may not see it. Grant SELECT on it.",
  );
}

/** Creates the table or adds its missing columns, where that is allowed. */
async function prepareTable(session: Session, dialect: Dialect, settings: TableSettings, delivery: Write) {
  const found = await session.describe(settings.table);
  checkNames(delivery, settings, found);
  const name = found?.sql ?? (await session.nameForNew(settings.table));
  const statements = found
    ? columnsToAdd(dialect, found, delivery, settings)
    : [createTable(dialect, name, delivery, settings)];
  for (const statement of statements) await session.run(statement);
  return { table: found && statements.length === 0 ? found : await describeCreated(session, name), created: !found };
}

async function refuseAltered(work: Work): Promise<void> {
  const { session, dialect, fields, keys } = work;
  const altered = await session.findAltered?.(dialect.temporary(UPSERTS), fields, keys);
  if (altered) {
    const { column } = altered.field;
    const wider = dialect.alterColumn(
      work.table.sql,
      column,
      dialect.spell(column.capacity, keys.includes(altered.field)),
    );
    throw new DatabaseError(
      "VALUE_DOES_NOT_FIT",
      `the column ${quote(column.name)} (${column.native}) can't take the value of the row ${keyText(work, altered.key)}: ` +
        `its code page lacks a character, or needs more bytes for them. Run ${wider}; or change the value in the source.`,
    );
  }
}

async function refuseRenumbering(work: Work, statements: Statements): Promise<void> {
  for (const { field, sql } of statements.findRenumbered) {
    const [key] = await work.session.run(sql);
    if (!key) continue;
    const name = quote(field.column.name);
    const fault = `the row ${keyText(work, key)} has another value in the identity column ${name}, which can't be updated`;
    throw new DatabaseError("VALUE_DOES_NOT_FIT", `${fault}. Add skipColumns: [${name}] to destinationConfig.`);
  }
}

/** Moves the staged rows into the table: deletes, then updates, then inserts. */
async function merge(work: Work, delivery: Write, staged: Counts) {
  const { session, dialect } = work;
  const counts = { ...staged };
  const { scope, statements } = await planStatements(work);
  const write = async (list: string[]) => {
    for (const statement of list) await session.run(statement);
    if (list.length > 0) await scope?.refresh();
  };
  if (counts.upserts > 0) {
    await refuseAltered(work);
    await refuseCollisions(work, statements, delivery, counts.added);
  }
  if (delivery.asFound && statements.replaceRenumbered && !work.mark) {
    await session.run(statements.replaceRenumbered);
    const [[deletes] = []] = await session.run(`SELECT COUNT(*) FROM ${dialect.temporary(DELETES)}`);
    counts.deletes = Number(deletes);
  }
  const cascades = work.created ? undefined : await admitCascades(work, statements, delivery, counts);
  const witnessAfter = await followWrites(work, work.created ? null : delivery.witness, counts);
  const checkOutcome = await watchOutcome(work, statements);
  if (counts.deletes > 0) await write([...(cascades?.detach ?? []), ...statements.unlink, statements.delete]);
  if (counts.upserts > 0) {
    await refuseRenumbering(work, statements);
    if (!work.created) await write([...statements.update, ...statements.revive]);
    await write([statements.insert]).catch((error) => {
      if (!scope || codeOf(error) !== "DUPLICATE_IN_DESTINATION") throw error;
      const hint = "The row that is in the way may be one that the destination's query doesn't select.";
      throw new DatabaseError("DUPLICATE_IN_DESTINATION", `${messageOf(error)} ${hint}`, { cause: error });
    });
    await write(statements.link);
    if (!delivery.asFound) await scope?.requireWritten();
  }
  // Deferred triggers run here, so what they do is checked too.
  await session.settle(work.table, counts.upserts > 0 && !work.created ? work.inserted : []);
  const witness = await witnessAfter();
  const { asGiven, stamped } = await checkOutcome();
  return witness && asGiven && !cascades?.hitsOwn ? withStamps(witness, stamped) : null;
}

export async function deliver(
  session: Session,
  dialect: Dialect,
  configured: TableSettings,
  delivery: Write,
): Promise<Witness | null> {
  const settings = delivery.asFound ? { ...configured, emptyAsNull: false } : configured;
  await session.lock(`${delivery.lock} ${settings.table}`, delivery.confirm);
  const { table, created } = await prepareTable(session, dialect, settings, delivery);
  const target = targetOf(dialect, table, { ...delivery, owned: delivery.owned || created }, settings);
  // Marks and queries need the statements of a merge, even in a new table.
  const direct = created && session.loadNew !== undefined && !target.mark && settings.query === undefined;
  const work: Work = { ...target, session, dialect, settings, created, direct };
  const counts = await stage(work, delivery);
  let { witness } = delivery;
  if (!direct && counts.upserts + counts.deletes > 0) witness = await merge(work, delivery, counts);
  if (created) {
    const key = target.keys.map((field) => dialect.quote(field.column.name));
    await session.run(`ALTER TABLE ${table.sql} ADD PRIMARY KEY (${key.join(", ")})`);
    witness = await witnessOfNew(work);
  }
  await delivery.confirm();
  delivery.signal.throwIfAborted();
  await session.commit();
  return witness;
}
