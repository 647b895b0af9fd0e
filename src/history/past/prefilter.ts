// Lets the store leave out versions that surely fail a filter. Whatever it lets through still gets the exact test.
import { type BoundFilter, type Condition, placeOf, type Subject } from "../../rows/index.js";
import type { Db } from "../../store/index.js";
import type { History } from "../history.js";
import { type Fragment, joined, type Verdict, verdictOn } from "./prefilter-cells.js";

// Stored text spells control characters as \u escapes, so no cell that is read here can be one of these.
const UNKNOWN = "\x01";
const NO_VALUE = "\x02";

/**
 * A slot of `v.data`. Parsing JSON is slow, so text without escapes is cut at its quotes, once each null that isn't
 * inside a string has been given quotes too. Postgres can't parse U+0000 or half a surrogate pair at all.
 */
function slotOf(db: Db, slot: number): Fragment {
  const piece = 2 * slot + 2;
  const cut = (text: Fragment) =>
    db`nullif(split_part(${text} || ${`"${NO_VALUE}`.repeat(piece)}::text, '"', ${piece}::int), ${NO_VALUE}::text)`;
  const parsed = () => db`v.data::json ->> ${slot}::int`;
  const quoted = () => db`replace(v.data, ',null', ${`,"${NO_VALUE}"`}::text)`;
  return db`case
    when strpos(v.data, chr(92)) > 0 then case when strpos(v.data, chr(92) || 'u') > 0 then ${UNKNOWN}::text else ${parsed()} end
    when strpos(v.data, 'null') = 0 then ${cut(db`v.data`)}
    when v.data like '["%' and v.data not like '[",%' and strpos(v.data, ',",null') = 0
      and strpos(replace(${quoted()}, ${`","${NO_VALUE}`}::text, ''), ${NO_VALUE}::text) = 0 then ${cut(quoted())}
    else ${parsed()} end`;
}

/** A subject's cell in `v`, whatever layout that was stored under. It is unknown where it would have to be converted. */
function cellOf({ db, layouts }: History, subject: Subject): Fragment {
  const stored = layouts.map(({ columns }) => columns[placeOf(subject, columns)]);
  const home = layouts.findIndex(({ columns }) => columns === subject.among);
  const { slot, type } = stored[home] ?? {};
  if (slot === undefined) return db`${UNKNOWN}::text`;
  const unchanged = (at: number) =>
    stored.slice(Math.min(at, home), Math.max(at, home) + 1).every((each) => each?.slot === slot && each.type === type);
  const numbers = (wanted: (at: number) => boolean) => layouts.flatMap((_, at) => (wanted(at) ? at + 1 : []));
  const [lacking, converted] = [numbers((at) => !stored[at]), numbers((at) => !!stored[at] && !unchanged(at))];
  if (lacking.length + converted.length === 0) return slotOf(db, slot);
  const under = (some: number[]) =>
    db`width_bucket(v.snapshot, ${layouts.map(({ firstSnapshot }) => firstSnapshot)}::int[]) = any(${some}::int[])`;
  return db`case when ${under(lacking)} then null when ${under(converted)} then ${UNKNOWN}::text else ${slotOf(db, slot)} end`;
}

export interface Prefilter {
  /** Columns to select from `row_versions v`. Give that subquery a LIMIT, or each is worked out wherever it is used. */
  cells: Fragment;
  /** A condition on those columns, which is false only for a row that fails the filter. */
  mayMatch: Fragment;
}

/** `name` tells the columns of two prefilters apart. */
export function prefilter(history: History, { subjects, condition }: BoundFilter, name = "cell"): Prefilter {
  const { db } = history;
  const cell = (at: number) => db.unsafe(`${name}_${at}`);
  function verdict(part: Condition): Verdict {
    if ("not" in part) {
      const { may, sure } = verdict(part.not);
      return { may: db`(not ${sure})`, sure: db`(not ${may})` };
    }
    if ("test" in part) return verdictOn(db, cell(part.subject), subjects[part.subject]?.column.type ?? "text", part);
    const [word, parts] =
      "all" in part ? (["and", part.all.map(verdict)] as const) : (["or", part.any.map(verdict)] as const);
    return {
      may: joined(
        db,
        word,
        parts.map(({ may }) => may),
      ),
      sure: joined(
        db,
        word,
        parts.map(({ sure }) => sure),
      ),
    };
  }
  const unknown = subjects.map((_, at) => db`(${cell(at)} = ${UNKNOWN}::text) is true`);
  return {
    cells: subjects.reduce(
      (list, subject, at) => db`${list}, (${cellOf(history, subject)}) collate "C" as ${cell(at)}`,
      db`null as ${db.unsafe(name)}`,
    ),
    mayMatch: joined(db, "or", [...unknown, verdict(condition).may]),
  };
}

/** Filters have endless shapes, and a connection would keep a prepared statement for each. */
export function unprepared<Query extends object>(query: Query): Query {
  return Object.assign(query, { options: { prepare: false } });
}
