import { isDeepStrictEqual } from "node:util";
import { codeOf } from "../../base/index.js";
import { rowToJson } from "../../rows/index.js";
import { parsedBatches } from "../batches.js";
import type { Cascade, TableWrite, WriteBatch, WriteShape } from "../types.js";
import { named } from "./columns.js";
import { among, overlap, traceEffects } from "./effects.js";
import { followSource } from "./follow.js";
import { inTurn, keysTo, type Member, openPart, type Part, withTables } from "./parts.js";
import type { ForeignKey, Storage } from "./references.js";
import type { Field, Relation } from "./relations.js";
import { DatabaseError } from "./sessions.js";
import { all } from "./sql.js";
import { stage, type Work } from "./staging.js";
import { targetOf } from "./target.js";
import type { Database } from "./types.js";

/** The foreign keys that writing a table can set off. */
function actingOn({ settings, updated, mark }: Work, storage: Storage, keys: ForeignKey[]): ForeignKey[] {
  const written = updated.map((field) => field.column);
  return keys.filter(
    ({ parent: end, onDelete, onUpdate, columns }) =>
      overlap(end, storage) &&
      ((onDelete !== "none" && !settings.softDelete) ||
        (onUpdate !== "none" && (mark || columns.some(({ parent }) => named(written, parent))))),
  );
}

async function findCascades(part: Part, keys: ForeignKey[], others: Part[], locking: boolean) {
  const { work, storage: ours } = part;
  const { session, settings } = work;
  const { effects, hits, count, exposed } = await traceEffects(part, actingOn(work, ours, keys), others, locking);
  const intended: (string | undefined)[] = [];
  for (const name of effects.length > 0 ? settings.cascades : []) intended.push((await session.describe(name))?.label);
  // A row that is hit twice counts once, and as deleted if either deletes it.
  const ordered = effects
    .flatMap(({ table, ...effect }) => (table ? [{ ...effect, table }] : []))
    .sort((a, b) => Number(b.deletes) - Number(a.deletes));
  const cascades: Cascade[] = [];
  const copies: { cascade: Cascade; relation: Relation }[] = [];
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
    copies.push({ cascade, relation: { sql, columns: table.columns } });
  }
  return { cascades, copies, exposed };
}

/** Has one part's cascades allowed and their rows kept. */
export async function admitCascades(part: Part, delivery: TableWrite, keys: ForeignKey[], parts: Part[]) {
  const { work, counts, storage: ours } = part;
  const deleting = counts.deletes > 0 && !work.mark;
  const updating =
    counts.upserts > counts.added && work.updated.some(({ column }) => named(ours.referable ?? [], column.name));
  if (ours.unseen && (deleting || updating)) {
    throw new DatabaseError(
      "DATABASE_REFUSED",
      `${deleting ? "deletes" : "updates"} may cascade to other tables, and ${ours.unseen}.`,
    );
  }
  const { cascades, copies, exposed } = await findCascades(part, keys, parts, true);
  if (cascades.length > 0) await delivery.allowCascades(cascades);
  for (const { cascade, relation } of copies) {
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
  /** For when a commit has freed the rows since. */
  async function lockAgain(): Promise<void> {
    if (isDeepStrictEqual((await findCascades(part, keys, parts, true)).cascades, cascades)) return;
    throw new DatabaseError("DATABASE_BUSY", "rows that the delivery would cascade to have changed. Run again.", {
      transient: true,
    });
  }
  return { cascades, exposed: await exposed(), lockAgain };
}

export interface Foreseen extends Member {
  /** Left out if nothing changes. */
  batches?: AsyncIterable<WriteBatch>;
}

/** The part of a table's work that foreign keys can see. */
function narrowed(work: Work, storage: Storage, keys: ForeignKey[]): Work {
  const names = keys.flatMap(({ child, parent, columns }) => [
    ...(overlap(parent, storage) ? columns.map((pair) => pair.parent) : []),
    ...(overlap(child, storage) ? columns.map((pair) => pair.child) : []),
  ]);
  const matters = (field: Field) =>
    work.keys.includes(field) || [...work.table.primaryKey, ...names].some((name) => named([field.column], name));
  return { ...work, fields: work.fields.filter(matters), updated: work.updated.filter(matters) };
}

/** Stages the columns that matter, in a transaction that is never committed. */
export function previewCascades(database: Database, tables: Foreseen[], signal: AbortSignal): Promise<Cascade[][]> {
  const { dialect } = database;
  return withTables(database, "write", tables, signal, async (session) => {
    const changing: { work: Work; storage: Storage; plan: WriteShape & Pick<TableWrite, "batches">; at: number }[] = [];
    const follower = followSource(session, dialect, tables);
    await inTurn(tables, async ({ settings, shape, batches }, at) => {
      const table = batches && (await session.describe(settings.table));
      if (!table) return;
      // The delivery may have yet to add the column for marks, or others.
      const softDelete = settings.softDelete && named(table.columns, settings.softDelete.field) && settings.softDelete;
      if (shape.keyless && !shape.key.every((name) => named(table.columns, name))) return;
      const target = targetOf(dialect, table, shape, { ...settings, softDelete }, at);
      const trial = dialect.definitionsCommit;
      const room = trial ? undefined : follower.roomIn(at, table);
      const work = { ...target, session, dialect, settings, created: false, direct: false, room, trial };
      changing.push({ work, storage: await session.storageOf(table), plan: { ...shape, batches }, at });
    });
    const keys = (await keysTo(changing)).filter(
      ({ onDelete, onUpdate }) => onDelete !== "none" || onUpdate !== "none",
    );
    const results: Cascade[][] = tables.map(() => []);
    if (changing.every(({ work, storage }) => actingOn(work, storage, keys).length === 0)) return results;
    const parts = new Map<Part, number>();
    for (const { work: whole, storage, plan, at } of changing) {
      const isChild = keys.some(({ child }) => overlap(child, storage));
      if (!isChild && actingOn(whole, storage, keys).length === 0) continue;
      const work = narrowed(whole, storage, keys);
      await inTurn([work], async () => {
        const counts = await stage(work, plan, signal).catch((error) => {
          // The delivery will make room for the value, and then hold the run if there are cascades.
          if (!(work.trial && plan.owned && codeOf(error) === "VALUE_DOES_NOT_FIT")) throw error;
        });
        if (counts && counts.upserts + counts.deletes > 0) parts.set(await openPart(work, counts, storage), at);
      });
    }
    await inTurn([...parts.keys()], async (part) => {
      results[parts.get(part) ?? 0] = (await findCascades(part, keys, [...parts.keys()], false)).cascades;
    });
    return results;
  });
}
