// Row counts don't show what a statement did: a trigger that routes a row reports none, and one that puts the old
// values back reports all. So where anything stands between a statement and the rows, the rows are looked at.
import { quote } from "../../base/index.js";
import type { Part } from "./parts.js";
import type { Field } from "./relations.js";
import { DatabaseError } from "./sessions.js";
import { all, rowsOf, temporaryColumn } from "./sql.js";
import { DELETES, keyText, UPSERTS } from "./staging.js";
import type { Interceptor, Right } from "./types.js";

const BEFORE = "rowtrail_before";
const KEYS_NAMED = 5;
const MOMENTS = ["date", "timestamp", "timestamptz"];

/** A literal that both databases read alike. A stamp may be in any time zone, so it is known only to the day. */
const dayFromNow = (days: number) =>
  `'${new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10).replaceAll("-", "")}'`;

interface Outcome {
  /** Every value is as it was given, or is a stamp. */
  asGiven: boolean;
  /** The columns that got the time of the write instead. */
  stamped: string[];
}

/** Call it before writing. Its result throws if a write was ignored. */
export async function watchOutcome(part: Part, interceptors: Interceptor[]): Promise<() => Promise<Outcome>> {
  const { work, tally } = part;
  const { session, dialect, table, keys } = work;
  if (interceptors.length === 0) return async () => ({ asGiven: true, stamped: [] });
  if (tally) {
    return async () => {
      if (await tally.isReached()) return { asGiven: true, stamped: [] };
      const fault = "the table has no key, and ignored or altered a write, so nothing was delivered";
      const cause = [...new Set(interceptors.map(({ label }) => label))].join(" or ");
      const advice = "Make it let this user's writes through, or list the columns that it fills in ignoreColumns.";
      throw new DatabaseError("WRITE_IGNORED", `${fault}. The likely cause is ${cause}. ${advice}`);
    };
  }
  const { conditions } = part.statements();
  const { matched, doomed, sameKey, differs } = conditions;
  const upserts = `${work.temporary(UPSERTS)} AS s`;
  const written = `${upserts} JOIN ${rowsOf(table)} AS t ON ${matched}`;
  const compared = work.updated.filter((field) => !field.column.identity);
  const own = ({ column }: Field) => `t.${dialect.quote(column.name)}`;
  const held = (field: Field) => session.exact(field.column, own(field));
  // Old values are remembered as hashes, so that a row of them fits however wide the table is.
  const hashed = (field: Field) => dialect.hash(held(field));
  const same = (a: string, b: string) =>
    `CASE WHEN ${dialect.sameText(a, b)} OR (${a} IS NULL AND ${b} IS NULL) THEN 1 ELSE 0 END`;
  const isWrong = (field: Field) =>
    field.column.selfReference
      ? differs(field)
      : `${same(held(field), session.exact(field.column, dialect.staged("s", field)))} = 0`;

  const before = work.temporary(BEFORE);
  await session.run(
    dialect.createTemporary(before, [
      ...keys.map(({ staged, column }) => temporaryColumn(staged, column)),
      ...compared.map(({ staged }) => `${staged} bigint NULL`),
    ]),
  );
  await session.run(
    `INSERT INTO ${before} SELECT ${[...keys.map(own), ...compared.map(hashed)].join(", ")} FROM ${written}`,
  );
  await session.prepareJoins?.(
    before,
    keys.map((field) => field.staged),
    false,
  );

  async function refuse(statement: Right, alias: string, from: string, detail = "", advice = ""): Promise<void> {
    const key = keys.map((field) => dialect.asText(`${alias}.${field.staged}`)).join(", ");
    const found = await session.run(dialect.selectFirst(KEYS_NAMED + 1, `${key} FROM ${from}`));
    if (found.length === 0) return;
    const names = found.slice(0, KEYS_NAMED).map((row) => keyText(work, row));
    const rows = `${names.join("; ")}${found.length > KEYS_NAMED ? " and more" : ""}`;
    throw new DatabaseError(
      "WRITE_IGNORED",
      `the table ignored the ${statement.toLowerCase()} of ${rows}${detail}, so nothing was delivered. ` +
        `The likely cause is ${suspects(interceptors, statement)}. Make it let this user's writes through${advice}.`,
    );
  }

  return async () => {
    const stays = `NOT EXISTS (SELECT 1 FROM ${upserts} WHERE ${sameKey})`;
    const kept = `${work.temporary(DELETES)} AS d JOIN ${rowsOf(table)} AS t ON ${doomed} WHERE ${stays}`;
    await refuse("DELETE", "d", kept, "", work.mark ? "" : ", or set soft_delete if rows are to be marked");
    await refuse("INSERT", "s", `${upserts} WHERE ${conditions.isUnmatched()}`);
    if (conditions.unrevived) await refuse("UPDATE", "s", `${written} WHERE ${conditions.unrevived}`);
    if (compared.length === 0) return { asGiven: true, stamped: [] };
    const [wrong = []] = await session.run(
      `SELECT ${compared.map((field) => `MAX(CASE WHEN ${isWrong(field)} THEN 1 ELSE 0 END)`).join(", ")} FROM ${written}`,
    );
    const altered = compared.filter((_field, at) => wrong[at] === "1");
    const old = `${before} AS b ON ${all(keys.map((field) => `b.${field.staged} = ${own(field)}`))}`;
    for (const field of altered) {
      // Today's date may be a stamp that is the same as the last one.
      const stamped = field.column.capacity.type === "date" && `${own(field)} = CAST(CURRENT_TIMESTAMP AS date)`;
      const unchanged = all([
        isWrong(field),
        `COALESCE(${hashed(field)}, 0) = COALESCE(b.${field.staged}, 0)`,
        stamped && `(${own(field)} IS NULL OR NOT ${stamped})`,
      ]);
      const name = quote(field.column.name);
      const advice = `, or add skipColumns: [${name}] to destinationConfig if that column is the table's to fill`;
      await refuse("UPDATE", "s", `${written} JOIN ${old} WHERE ${unchanged}`, ` (${name} kept its old value)`, advice);
    }
    const stamped: string[] = [];
    for (const field of altered.filter(({ column }) => MOMENTS.includes(column.capacity.type))) {
      const isNow = `${own(field)} BETWEEN ${dayFromNow(-1)} AND ${dayFromNow(2)}`;
      const other = `1 FROM ${written} WHERE ${isWrong(field)} AND (${own(field)} IS NULL OR NOT (${isNow}))`;
      if ((await session.run(dialect.selectFirst(1, other))).length === 0) stamped.push(field.source.name);
    }
    return { asGiven: altered.length === stamped.length, stamped };
  };
}

function suspects(interceptors: Interceptor[], statement: Right): string {
  const likely = interceptors.filter(({ on }) => on.includes(statement));
  return [...new Set((likely.length > 0 ? likely : interceptors).map(({ label }) => label))].join(" or ");
}
