import { rowToJson } from "../../rows/index.js";
import { parsedBatches } from "../batches.js";
import type { Cascade, Write, WriteBatch, WriteShape } from "../types.js";
import { named } from "./columns.js";
import { among, overlap, type Referenced, traceEffects } from "./effects.js";
import { planStatements } from "./scope.js";
import { DatabaseError } from "./sessions.js";
import type { TableSettings } from "./settings.js";
import { all } from "./sql.js";
import { type Counts, stage, type Work } from "./staging.js";
import type { Statements } from "./statements.js";
import { targetOf } from "./target.js";
import type { Dialect, Relation, Session } from "./types.js";

/** The foreign keys that writing the target can set off. */
async function referenced({ session, table, settings, updated, mark }: Work): Promise<Referenced> {
  const storage = await session.storageOf(table);
  const written = updated.map((field) => field.column);
  const keys = (await session.referencesTo(storage.members, storage.base ?? table.sql)).filter(
    ({ onDelete, onUpdate, columns }) =>
      (onDelete !== "none" && !settings.softDelete) ||
      (onUpdate !== "none" && (mark || columns.some(({ parent }) => named(written, parent)))),
  );
  return { ...storage, keys };
}

async function findCascades(work: Work, statements: Statements, ours: Referenced, locking: boolean) {
  const { session, settings } = work;
  const { effects, hits, count, detach } = await traceEffects(work, statements, ours, locking);
  const intended: (string | undefined)[] = [];
  for (const name of effects.length > 0 ? settings.cascades : []) intended.push((await session.describe(name))?.label);
  // A row that is hit twice counts once, and as deleted if either deletes it.
  const ordered = effects
    .flatMap(({ table, ...effect }) => (table ? [{ ...effect, table }] : []))
    .sort((a, b) => Number(b.deletes) - Number(a.deletes));
  const cascades: Cascade[] = [];
  const parts: { cascade: Cascade; relation: Relation }[] = [];
  for (const [at, effect] of ordered.entries()) {
    const { table, key } = effect;
    const counted = ordered
      .slice(0, at)
      .filter((other) => overlap(other.key.child, key.child))
      .map((other) => `NOT (${all([among(other.key.child, key.child), hits(other, table)])})`);
    const where = all([hits(effect, table), ...counted]);
    const rows = await count(key.child.from, where, false);
    if (rows === 0) continue;
    const action = effect.deletes ? "deleted" : "changed";
    let cascade = cascades.find((other) => other.table === table.label && other.action === action);
    if (!cascade) {
      const own = overlap(key.child, ours);
      cascade = { table: table.label, own, action, rows: 0, intended: intended.includes(table.label) };
      cascades.push(cascade);
    }
    cascade.rows += rows;
    // A star would leave out the hidden columns of SQL Server's temporal tables.
    const list = table.columns.map(({ name }) => `t.${work.dialect.quote(name)}`).join(", ");
    const sql = `(SELECT ${list} FROM ${key.child.from} AS t WHERE ${where})`;
    parts.push({ cascade, relation: { sql, columns: table.columns } });
  }
  return { cascades, parts, detach };
}

/** Has the cascades allowed and their rows kept. `detach` is to be run before the deletes. */
export async function admitCascades(work: Work, statements: Statements, delivery: Write, counts: Counts) {
  const ours = await referenced(work);
  const deleting = counts.deletes > 0 && !work.mark;
  const updating =
    counts.upserts > counts.added && work.updated.some(({ column }) => named(ours.referable ?? [], column.name));
  if (ours.unseen && (deleting || updating)) {
    throw new DatabaseError(
      "DATABASE_REFUSED",
      `${deleting ? "deletes" : "updates"} may cascade to other tables, and ${ours.unseen}.`,
    );
  }
  const { cascades, parts, detach } = await findCascades(work, statements, ours, true);
  if (cascades.length > 0) await delivery.allowCascades(cascades);
  for (const { cascade, relation } of parts) {
    const columns = relation.columns.map(({ name, capacity }) => ({ name, type: capacity.type }));
    const { batches, decoder } = await work.session.stream(relation);
    const read = { place: `table ${cascade.table}`, columns, batches, decoder, close: async () => {} };
    for await (const rows of parsedBatches(read)) {
      if (rows.length > 0)
        await delivery.keepCascaded(
          cascade,
          rows.map((row) => rowToJson(columns, row)),
        );
    }
  }
  return { detach, hitsOwn: cascades.some((cascade) => cascade.own) };
}

/** Stages the columns that matter, in a transaction that is never committed. */
export async function previewCascades(
  session: Session,
  dialect: Dialect,
  settings: TableSettings,
  plan: WriteShape & { batches: AsyncIterable<WriteBatch>; signal: AbortSignal },
): Promise<Cascade[]> {
  const table = await session.describe(settings.table);
  if (!table) return [];
  // The delivery may have yet to add the column for marks.
  const softDelete = settings.softDelete && named(table.columns, settings.softDelete.field) && settings.softDelete;
  const target = targetOf(dialect, table, plan, { ...settings, softDelete });
  const whole: Work = { ...target, session, dialect, settings, created: false, direct: false };
  const ours = await referenced(whole);
  if (ours.keys.length === 0) return [];
  const names = [...table.primaryKey, ...ours.keys.flatMap(({ columns }) => columns.map(({ parent }) => parent))];
  const fields = target.fields.filter(
    (field) =>
      target.keys.includes(field) || field.column.selfReference || names.some((name) => named([field.column], name)),
  );
  const work = { ...whole, fields, updated: target.updated.filter((field) => fields.includes(field)) };
  await stage(work, plan);
  const { statements } = await planStatements(work);
  return (await findCascades(work, statements, ours, false)).cascades;
}
