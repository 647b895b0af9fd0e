// Follows a delivery's writes through foreign keys, without making them. It gathers the referenced keys that go or
// change, and not the rows that hold them, so that tables without a key of their own need nothing special.
import { quote } from "../../base/index.js";
import { named } from "./columns.js";
import { existingTable } from "./read.js";
import type { End, ForeignKey, Storage } from "./references.js";
import { DatabaseError } from "./sessions.js";
import { all, rowsOf, temporaryColumn } from "./sql.js";
import { DELETES, UPSERTS, type Work } from "./staging.js";
import type { Statements } from "./statements.js";
import type { Table } from "./types.js";

export interface Referenced extends Storage {
  keys: ForeignKey[];
}

/** What one foreign key does about deleted rows, or about new values in one referenced column. */
export interface Effect {
  key: ForeignKey;
  deletes: boolean;
  /** Otherwise, the columns of the child that it writes. */
  changes: string[];
  /** The temporary table of the referenced keys, each with the number of the step that found it. */
  found: string;
  rows: number;
  /** The child, once a row of it is known to be hit. */
  table?: Table;
}

export const overlap = (a: Pick<End, "members">, b: Pick<End, "members">) =>
  a.members.some((member) => b.members.includes(member));

/** A condition on the rows of `outer`, as `t`. Only Postgres has ends that overlap in part. */
export function among(inner: Pick<End, "members">, outer: Pick<End, "members">): string | undefined {
  const isWhole = outer.members.every((member) => inner.members.includes(member));
  return isWhole ? undefined : `t.tableoid IN (${inner.members.join(", ")})`;
}

function blocked(end: End, reason: string): DatabaseError {
  const fault = `the delivery may delete or change rows of ${end.name} through a foreign key, and ${reason}.`;
  return new DatabaseError("DATABASE_REFUSED", fault);
}

/** With `locking`, every row that is found stays as it is, and gains no children, until the transaction ends. */
export async function traceEffects(work: Work, { conditions }: Statements, ours: Referenced, locking: boolean) {
  const { session, dialect, table, mark } = work;
  const [upserts, deletes] = [`${dialect.temporary(UPSERTS)} AS s`, `${dialect.temporary(DELETES)} AS d`];
  const doomed = `EXISTS (SELECT 1 FROM ${deletes} WHERE ${conditions.doomed})`;
  const upserted = (condition: string) =>
    `EXISTS (SELECT 1 FROM ${upserts} WHERE ${conditions.matched} AND (${condition}))`;
  const describe = once((name) => existingTable(session, name));
  const referencesTo = once((members) => session.referencesTo(members.split(" "), ours.base ?? table.sql));
  const own = (owner: Table, name: string) => `t.${dialect.quote(named(owner.columns, name)?.name ?? name)}`;

  /** The plan's own new values for a reference within the table. */
  function repointing(key: ForeignKey) {
    if (!overlap(key.parent, ours) || !overlap(key.child, ours)) return undefined;
    const moving = key.columns.filter(({ child, parent }) => child !== parent);
    const links = moving.flatMap(({ child }) => conditions.links.filter(({ column }) => named([column], child)));
    if (links.length === 0) return undefined;
    // Pointing a row at itself lets go of its parent, where NULL can't.
    const toItself = moving.map(({ child, parent }) => `${dialect.quote(child)} = ${own(table, parent)}`);
    const freed = links.length === moving.length ? links : links.filter(({ column }) => column.nullable);
    if (freed.length === 0) return undefined;
    const differs = freed.map(conditions.differs).join(" OR ");
    return { differs, toItself: freed.every(({ column }) => column.nullable) ? undefined : toItself.join(", ") };
  }

  function refersTo({ key, found }: Effect, child: Table, step?: number): string {
    const same = key.columns.map((pair, at) => `k.k${at} = ${own(child, pair.child)}`);
    return `EXISTS (SELECT 1 FROM ${found} AS k WHERE ${all([...same, step !== undefined && `k.step = ${step}`])})`;
  }

  /** A condition on the effect's child, as `t`. What the plan itself deletes or points elsewhere isn't hit. */
  function hits(effect: Effect, child: Table, step?: number): string {
    const { key } = effect;
    const isOurs = overlap(key.child, ours) && table.columns.every(({ name }) => named(child.columns, name));
    const repointed = repointing(key);
    return all([
      refersTo(effect, child, step),
      isOurs && !work.settings.softDelete && `NOT (${all([among(ours, key.child), doomed])})`,
      repointed && `NOT ${upserted(repointed.differs)}`,
    ]);
  }

  async function count(from: string, where: string, lock: boolean): Promise<number> {
    const [[rows] = []] = await session.run(
      lock ? dialect.countLocking(from, where) : `SELECT COUNT(*) FROM ${from} AS t WHERE ${where}`,
    );
    return Number(rows);
  }

  const effects = new Map<string, Effect>();
  const steps: { effect: Effect; step: number }[] = [];

  /** Notes that the rows of `from` that meet `where` are deleted, or get a new value in `column`. */
  async function add(key: ForeignKey, column: string | undefined, from: string, owner: Table, where: string) {
    const name = JSON.stringify([key.id, column]);
    let effect = effects.get(name);
    const parts = key.columns.map((_pair, at) => `k${at}`);
    if (!effect) {
      const isCascade = (column === undefined ? key.onDelete : key.onUpdate) === "cascade";
      const written = key.columns.filter((pair) =>
        column === undefined ? pair.resetOnDelete : !isCascade || pair.parent === column,
      );
      const found = dialect.temporary(`rowtrail_effect_${effects.size}`);
      const changes = written.map((pair) => pair.child);
      effect = { key, deletes: isCascade && column === undefined, changes, found, rows: 0 };
      const definitions = key.columns.map(({ parent }, at) => {
        const referenced = named(owner.columns, parent);
        if (referenced) return temporaryColumn(`k${at}`, referenced);
        throw blocked(key.child, `the view doesn't show ${quote(parent)}, which they refer to. Add that column to it`);
      });
      await session.run(dialect.createTemporary(found, [...definitions, "step int NULL"]));
      await session.run(`CREATE INDEX rowtrail_steps_${effects.size} ON ${found} (step)`);
      effects.set(name, effect);
    }
    const step = steps.length;
    const values = key.columns.map(({ parent }) => own(owner, parent));
    const known = `SELECT 1 FROM ${effect.found} AS o WHERE ${all(values.map((value, at) => `o.k${at} = ${value}`))}`;
    await session.run(
      `INSERT INTO ${effect.found} SELECT ${values.join(", ")}, ${step} FROM ${from} AS t WHERE ${where} AND NOT EXISTS (${known})`,
    );
    const added = await count(effect.found, `t.step = ${step}`, false);
    if (added === 0) return;
    // Statistics are renewed when the table has doubled, and not at each step of a long chain.
    if (Math.clz32(effect.rows + added) < Math.clz32(effect.rows)) {
      await session.prepareJoins?.(effect.found, parts, effect.rows === 0);
    }
    effect.rows += added;
    steps.push({ effect, step });
  }

  /** Conditions for the rows in which the delivery itself changes a column. */
  function rewrites(name: string): string[] {
    const respelled = mark ? work.keys.filter(({ column }) => column.loose) : [];
    const field = [...work.updated, ...respelled].find(({ column }) => named([column], name));
    const marking = mark && named([mark.column], name) ? [doomed, upserted(mark.isMarked("t"))] : [];
    if (!field) return marking;
    const [old, given] = [own(table, name), dialect.staged("s", field)].map((value) =>
      session.exact(field.column, value),
    );
    return [...marking, upserted(`${given} IS NULL OR NOT (${dialect.sameText(old ?? "", given ?? "")})`)];
  }

  for (const key of ours.keys) {
    const from = ours.isView ? table.sql : key.parent.from;
    const causes = [
      ...(key.onDelete === "none" || work.settings.softDelete ? [] : [{ column: undefined, rows: doomed }]),
      ...(key.onUpdate === "none" ? [] : key.columns).flatMap(({ parent }) =>
        rewrites(parent).map((rows) => ({ column: parent, rows })),
      ),
    ];
    for (const { column, rows } of causes) {
      const where = all([!ours.isView && among(ours, key.parent), rows]);
      if ((await count(from, where, false)) === 0) continue;
      if (locking) await count(from, where, true);
      await add(key, column, from, ours.isView ? table : await describe(key.parent.name), where);
    }
  }

  // The list grows while it is walked, and ends because no key is found twice.
  for (const { effect, step } of steps) {
    const { child } = effect.key;
    if (child.unreadable) throw blocked(child, child.unreadable);
    const described = await describe(child.name);
    const where = hits(effect, described, step);
    if ((await count(child.from, where, locking && !child.unlockable)) === 0) continue;
    if (child.unlockable) throw blocked(child, child.unlockable);
    effect.table = described;
    for (const key of await referencesTo(child.members.join(" "))) {
      const changed = key.columns.map(({ parent }) => parent).filter((name) => effect.changes.includes(name));
      const causes = effect.deletes ? [undefined] : changed;
      if ((effect.deletes ? key.onDelete : key.onUpdate) === "none") continue;
      for (const column of causes)
        await add(key, column, child.from, described, all([among(key.parent, child), where]));
    }
  }

  const detach = [...effects.values()].flatMap((effect) => {
    const { differs, toItself } = repointing(effect.key) ?? {};
    const on = all([conditions.matched, `(${differs})`, refersTo(effect, table)]);
    return toItself ? [dialect.update(rowsOf(table), toItself, upserts, on)] : [];
  });
  /** `detach` must run before the deletes, so that rows which the plan points elsewhere escape them. */
  return { effects: [...effects.values()], hits, count, detach };
}

function once<T>(load: (name: string) => Promise<T>): (name: string) => Promise<T> {
  const loaded = new Map<string, Promise<T>>();
  return (name) => {
    const value = loaded.get(name) ?? load(name);
    loaded.set(name, value);
    return value;
  };
}
