import { quote as quoted } from "../../base/index.js";
import type { Field, Table } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import type { Ask } from "./ask.js";
import { quote } from "./dialect.js";
import { tableUnder } from "./references.js";

/** Up to this many values are drawn one by one. `setval` would undo what others draw just before it. */
const MOST_DRAWN = 10_000n;

// The default may be the column's own, its domain's, or that of the table under a view.
const SEQUENCES = String.raw`
  SELECT DISTINCT a.attname, s.seqrelid::regclass, quote_ident(current_user),
    has_sequence_privilege(s.seqrelid, 'UPDATE') AND has_sequence_privilege(s.seqrelid, 'SELECT, USAGE'),
    has_sequence_privilege(s.seqrelid, 'SELECT'), s.seqincrement, s.seqmin, s.seqmax
  FROM pg_attribute a
  JOIN pg_type y ON y.oid = a.atttypid
  LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum,
  substring(pg_get_expr(coalesce(d.adbin, y.typdefaultbin), a.attrelid)
    FROM $$^\(*nextval\(+'((?:[^']|'')*)'::(?:text\)::)?regclass\)+(?:::[\w ]+)?$$ || '$') AS drawn
  JOIN pg_sequence s ON true
  WHERE a.attrelid IN ($1::text::regclass, $2::text::regclass) AND a.attnum > 0 AND NOT a.attisdropped
    AND s.seqrelid = CASE WHEN a.attidentity = '' THEN to_regclass(replace(drawn, $$''$$, $$'$$))
      ELSE pg_get_serial_sequence(a.attrelid::regclass::text, a.attname)::regclass END`;

/** The sequences that number the fields' columns. Throws unless this user may move them. */
export async function sequencesOf(ask: Ask, table: Table, fields: Field[]) {
  const numbers = fields.filter(({ column }) => ["integer", "decimal"].includes(column.capacity.type));
  if (numbers.length === 0) return [];
  const rows = await ask(SEQUENCES, table.sql, (await tableUnder(ask, table)) ?? table.sql);
  return rows
    .map((row) => row.map((cell) => cell ?? ""))
    .filter(([name]) => numbers.some(({ column }) => column.name === name))
    .map(([name = "", sequence = "", user, allowed, readable, step = "", min = "", max = ""]) => {
      if (allowed === "t")
        return { column: quote(name), sequence, readable: readable === "t", step: BigInt(step), min, max };
      const fault = `this user may not move the sequence of ${quoted(name)} past the ids that it writes`;
      const grant = `GRANT USAGE, UPDATE ON SEQUENCE ${sequence} TO ${user}`;
      throw new DatabaseError("DATABASE_REFUSED", `${fault}. Run ${grant}.`);
    });
}

/** Moves each sequence past the ids in the table that it could still give, in its own steps and never back. */
export async function advanceSequences(ask: Ask, table: Table, fields: Field[]): Promise<void> {
  for (const { column, sequence, readable, step, min, max } of await sequencesOf(ask, table, fields)) {
    const [[furthest] = []] = await ask(
      `SELECT trunc(${step > 0n ? "max" : "min"}(${column})::numeric) FROM ${table.sql} WHERE ${column} BETWEEN ${min} AND ${max}`,
    );
    if (!furthest) continue;
    // After RESTART, a user who may not read the sequence learns where it stands only by drawing a value.
    const [[value, isUsed] = []] = await (readable
      ? ask(`SELECT last_value, is_called FROM ${sequence}`)
      : ask(
          "SELECT coalesce(pg_sequence_last_value($1::text::regclass), nextval($1::text::regclass)), true",
          sequence,
        ));
    const last = BigInt(value ?? "") - (isUsed === "t" ? 0n : step);
    const steps = (BigInt(furthest) - last) / step;
    if (steps <= 0n) continue;
    await ask(
      steps <= MOST_DRAWN
        ? `SELECT count(nextval($1::text::regclass)) FROM generate_series(1, ${steps})`
        : `SELECT setval($1::text::regclass, ${last + steps * step})`,
      sequence,
    );
  }
}
