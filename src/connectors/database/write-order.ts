// Runs the statements of a delivery's parts in an order that the foreign keys among them accept.

import { parentsFirst } from "../order.js";
import { named } from "./columns.js";
import { overlap } from "./effects.js";
import { inTurn, type Part, referringFields } from "./parts.js";
import type { End, ForeignKey } from "./references.js";
import type { Field } from "./relations.js";
import { DatabaseError } from "./sessions.js";
import { all, rowsOf } from "./sql.js";

interface Link {
  key: ForeignKey;
  child: Part;
  parent: Part;
  /** The referring columns that an update writes, and those of them that can be NULL. */
  fields: Field[];
  nullable: Field[];
}

function linksOf(parts: Part[], keys: ForeignKey[]): Link[] {
  const storing = (end: End) => parts.filter(({ storage }) => overlap(end, storage));
  return keys
    .filter(({ waits }) => !waits)
    .flatMap((key) =>
      storing(key.child).flatMap((child) => {
        const fields = referringFields(key, child);
        const nullable = fields.filter(({ column }) => column.nullable);
        return storing(key.parent).map((parent) => ({ key, child, parent, fields, nullable }));
      }),
    );
}

const removes = ({ counts, work }: Part) => counts.deletes > 0 && !work.mark;

async function run({ work, scope }: Part, statements: string[]): Promise<void> {
  for (const statement of statements) await work.session.run(statement);
  if (statements.length > 0) await scope?.refresh();
}

async function hasRow({ work }: Part, where: string): Promise<boolean> {
  const search = work.dialect.selectFirst(1, `1 FROM ${rowsOf(work.table)} AS t WHERE ${where}`);
  return (await work.session.run(search)).length > 0;
}

/** Whether a row is to be deleted and then written again, as when a key changes its case. */
async function replacesRows(part: Part): Promise<boolean> {
  const { isDoomed, isUpserted } = part.statements().conditions;
  return removes(part) && part.counts.upserts > 0 && !part.tally && hasRow(part, all([isDoomed, isUpserted()]));
}

/** With foreign keys checked only at its end, one statement can write cycles, and move children to a new parent. */
async function writeAtOnce(parts: Part[], join: (statements: string[]) => string): Promise<void> {
  const [deletes, upserts]: [string[], string[]] = [[], []];
  await inTurn(parts, async (part) => {
    const { work, counts } = part;
    const statements = part.statements({ seesDoomed: await replacesRows(part) });
    if (removes(part)) deletes.unshift(part.statements().delete);
    if (work.mark && counts.deletes > 0) await run(part, [statements.delete]);
    if (counts.upserts === 0) return;
    await run(part, statements.respell);
    upserts.push(...statements.update, statements.insert);
  });
  if (deletes.length + upserts.length > 0) await parts[0]?.work.session.run(join([...deletes, ...upserts]));
  await inTurn(parts, async (part) => {
    await part.scope?.refresh();
    if (part.counts.upserts > 0) await run(part, part.statements().revive);
  });
}

/** A condition on the link's parent, as `t`: one of these rows of the child refers to it. */
function isReferred({ key, child, parent }: Link, rows: string): string | undefined {
  const columnsOf = ({ work }: Part, side: "child" | "parent") =>
    key.columns
      .flatMap((pair) => named(work.table.columns, pair[side]) ?? [])
      .map(({ name }) => work.dialect.quote(name));
  const [referring, referred] = [columnsOf(child, "child"), columnsOf(parent, "parent")];
  // A view may not show them.
  if (referring.length + referred.length < 2 * key.columns.length) return undefined;
  const list = referring.map((name, at) => `t.${name} AS k${at}`).join(", ");
  const same = all(referred.map((name, at) => `c.k${at} = t.${name}`));
  // Without DISTINCT, MySQL refuses to read a table that the statement writes.
  return `EXISTS (SELECT 1 FROM (SELECT DISTINCT ${list} FROM ${rowsOf(child.work.table)} AS t WHERE ${rows}) AS c WHERE ${same})`;
}

/** A condition on the link's parent, as `t`: a row that is going to refer to another still refers to it. */
function isBeingLeft(link: Link): string | undefined {
  const { isUpserted, differs } = link.child.statements().conditions;
  if (link.fields.length === 0 || link.child.counts.upserts === 0) return undefined;
  return isReferred(link, isUpserted(link.fields.map(differs).join(" OR ")));
}

/** Whether an update changes a value that the link refers to, with no cascade to take the children along. */
async function isRewritten({ key, parent }: Link): Promise<boolean> {
  const { isUpserted, differs } = parent.statements().conditions;
  const fields = parent.work.updated.filter(({ column }) => key.columns.some((pair) => named([column], pair.parent)));
  if (key.onUpdate !== "none" || fields.length === 0 || parent.counts.upserts === 0) return false;
  return hasRow(parent, isUpserted(fields.map(differs).join(" OR ")));
}

/** A link that the order can't serve is written as NULL and patched. Gives the links that let go before any delete. */
async function fitLinks(parts: Part[], links: Link[]) {
  const fittings = new Map(
    parts.map((part) => [part, { late: [] as Field[], blank: [] as Field[], loosened: [] as Field[] }]),
  );
  const loose = new Set<Link>();
  for (const link of links) {
    const { child, parent, fields, nullable } = link;
    const fitting = fittings.get(child);
    const rewritten = nullable.length > 0 && (await isRewritten(link));
    if (!fitting || (parts.indexOf(parent) < parts.indexOf(child) && !rewritten)) continue;
    fitting.late.push(...fields);
    // Rows of one table can refer to each other within one statement, unless each is checked as it is written.
    const isLater = parent === child ? child.work.dialect.checksEachRow : parts.indexOf(parent) > parts.indexOf(child);
    if (isLater) fitting.blank.push(...nullable);
    if (!rewritten && !removes(parent)) continue;
    fitting.loosened.push(...nullable);
    if (nullable.length === fields.length) loose.add(link);
  }
  return { fittings, loose };
}

/**
 * Deletes come first, since they may free a key or a unique value. Only a row that children are leaving waits for the
 * end, when their new parents are there, and its own parents wait with it.
 */
async function writeInSteps(parts: Part[], links: Link[]): Promise<void> {
  const { fittings, loose } = await fitLinks(parts, links);
  const statementsOf = (part: Part, spared?: string) => part.statements({ ...fittings.get(part), spared });
  const waiting = new Set<Part>();
  await inTurn(parts, async (part) => {
    const { unlink, unlinkDoomed } = statementsOf(part);
    await run(part, [...(part.counts.upserts > 0 ? unlink : []), ...(removes(part) ? unlinkDoomed : [])]);
  });
  await inTurn(parts.toReversed(), async (part) => {
    if (part.counts.deletes === 0) return;
    await part.tally?.thinOut();
    const incoming = links.filter((link) => link.parent === part && removes(part));
    const left = incoming.flatMap((link) => (!loose.has(link) && isBeingLeft(link)) || []);
    let waits = incoming.some(({ child }) => waiting.has(child));
    for (const condition of left) waits ||= await hasRow(part, all([part.statements().conditions.isDoomed, condition]));
    if (!waits) return run(part, [statementsOf(part).delete]);
    waiting.add(part);
    const above = incoming
      .filter(({ child }) => waiting.has(child))
      .flatMap((link) => isReferred(link, link.child.statements().conditions.isDoomed) ?? []);
    await run(part, [statementsOf(part, [...left, ...above].join(" OR ")).delete]);
    if (!(await replacesRows(part))) return;
    const fault = "a row is replaced by one whose key the table takes for the same, while its children move to another";
    throw new DatabaseError("KEY_COLLISION", `${fault}. Give the key columns a collation that tells the two apart.`);
  });
  const upserting = parts.filter(({ counts }) => counts.upserts > 0);
  await inTurn(upserting, async (part) => {
    const { respell, update, revive, insert } = statementsOf(part);
    if (!part.work.created) await run(part, [...respell, ...update, ...revive]);
    await run(part, [insert]);
  });
  await inTurn(upserting, (part) => run(part, statementsOf(part).link));
  await inTurn([...waiting], (part) =>
    run(part, [statementsOf(part, part.statements().conditions.isUpserted()).delete]),
  );
}

/** `apart` are the parts that need statements of their own. */
export async function writeInOrder(listed: Part[], keys: ForeignKey[], apart: ReadonlySet<Part>): Promise<void> {
  const links = linksOf(listed, keys);
  const positions = links.map(({ child, parent, nullable }) => ({
    child: listed.indexOf(child),
    parent: listed.indexOf(parent),
    optional: nullable.length > 0,
  }));
  const parts = parentsFirst(listed.length, positions).flatMap((at) => listed[at] ?? []);
  const linked = new Set(links.flatMap(({ child, parent }) => [child, parent]));
  const join = listed[0]?.work.dialect.atOnce;
  if (!join || [...linked].some((part) => apart.has(part))) return writeInSteps(parts, links);
  await writeAtOnce(
    parts.filter((part) => linked.has(part)),
    join,
  );
  await writeInSteps(
    parts.filter((part) => !linked.has(part)),
    [],
  );
}
