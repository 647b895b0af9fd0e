// Lets the store leave out versions that surely fail a filter. Whatever it lets through still gets the exact test.

import { type BoundFilter, type Condition, filteredAs, isTagged, placeOf, type Subject } from "../../rows/index.js";
import type { Db, Fragment } from "../../store/index.js";
import type { History } from "../history.js";
import { joined, SPELT_ONE_WAY, type Verdict, verdictOn } from "./prefilter-cells.js";

// Stored text spells control characters as \u escapes, so no cell that is read here can be one of these.
const UNKNOWN = "\x01";
const NO_VALUE = "\x02";
const STORED_TAG = '{\\"$';

/**
 * A slot of `v.data`. Parsing JSON is slow, so text without escapes is cut at its quotes. In `v.quoted` each ",null" has
 * quotes too, and is a byte shorter. That is right if all of them follow a cell, and so none was inside a string.
 * Postgres can't parse U+0000 or half a surrogate pair at all.
 */
function slotOf(db: Db, slot: number): Fragment {
  const piece = 2 * slot + 2;
  const parsed = () => db`v.data::json ->> ${slot}::int`;
  const nulls = () => db`(octet_length(v.data) - octet_length(v.quoted))`;
  const afterCells = db`octet_length(replace(v.quoted, ${`","${NO_VALUE}`}::text, '...')) = octet_length(v.quoted) - ${nulls()}`;
  return db`case when v.quoted is null then null
    when strpos(v.data, chr(92)) > 0 then case when strpos(v.data, chr(92) || 'u') > 0 then ${UNKNOWN}::text else ${parsed()} end
    when v.data like '["%' and (${nulls()} = 0 or (v.data not like '[",%' and strpos(v.data, ',",null') = 0 and ${afterCells}))
      then nullif(split_part(v.quoted || ${`"${NO_VALUE}`.repeat(piece)}::text, '"', ${piece}::int), ${NO_VALUE}::text)
    else ${parsed()} end`;
}

const everTagged = ({ layouts }: History, subject: Subject) =>
  layouts.some(({ columns }) => isTagged(columns[placeOf(subject, columns)] ?? {}));

/** A subject's cell in `v`, whatever layout that was stored under. It is unknown where it would have to be converted. */
function cellOf(history: History, subject: Subject): Fragment {
  const { db, layouts } = history;
  const stored = layouts.map(({ columns }) => columns[placeOf(subject, columns)]);
  const home = layouts.findIndex(({ columns }) => columns === subject.among);
  const { slot, type } = stored[home] ?? {};
  if (slot === undefined) return db`${UNKNOWN}::text`;
  const unchanged = (at: number) =>
    stored.slice(Math.min(at, home), Math.max(at, home) + 1).every((each) => each?.slot === slot && each.type === type);
  const numbers = (wanted: (at: number) => boolean) => layouts.flatMap((_, at) => (wanted(at) ? at + 1 : []));
  const [lacking, converted] = [numbers((at) => !stored[at]), numbers((at) => !!stored[at] && !unchanged(at))];
  const cell = everTagged(history, subject)
    ? db`case when strpos(v.data, ${STORED_TAG}::text) > 0 then ${UNKNOWN}::text else ${slotOf(db, slot)} end`
    : slotOf(db, slot);
  if (lacking.length + converted.length === 0) return cell;
  const under = (some: number[]) =>
    db`width_bucket(v.snapshot, ${layouts.map(({ firstSnapshot }) => firstSnapshot)}::int[]) = any(${some}::int[])`;
  return db`case when ${under(lacking)} then null when ${under(converted)} then ${UNKNOWN}::text else ${cell} end`;
}

const MOST_SOUGHT = 3;

/** A condition on `data`: it has a value that the filter can't do without. That is quicker than finding a cell. */
function screen(history: History, { subjects, condition }: BoundFilter): Fragment {
  const { db, layouts } = history;
  const required = (part: Condition): Condition[] => ("all" in part ? part.all.flatMap(required) : [part]);
  for (const part of required(condition)) {
    const subject = "test" in part && subjects[part.subject];
    if (!subject || part.test !== "in" || !SPELT_ONE_WAY.has(subject.column.type)) continue;
    const values = [...part.values, ...part.texts];
    const { type } = subject.column;
    const isRetyped = layouts.some(({ columns }) => (columns[placeOf(subject, columns)]?.type ?? type) !== type);
    if (isRetyped || everTagged(history, subject) || values.length > MOST_SOUGHT) continue;
    return joined(
      db,
      "or",
      values.map((value) => db`strpos(data, ${JSON.stringify(value)}::text) > 0`),
    );
  }
  return db`true`;
}

export interface Prefilter {
  /** Selects up to `limit` versions with their cells. `rest` goes on from `from rowtrail.row_versions v`. */
  versions(rest: Fragment, limit: number): Fragment;
  /** A condition on those cells, which is false only for a row that fails the filter. */
  mayMatch: Fragment;
}

export function prefilter(history: History, filter: BoundFilter): Prefilter {
  const { subjects, condition } = filter;
  const { db } = history;
  const cell = (at: number) => db.unsafe(`cell_${at}`);
  const types = subjects.map(({ column }) => filteredAs(column).type);
  function verdict(part: Condition): Verdict {
    if ("not" in part) {
      const { may, sure } = verdict(part.not);
      return { may: db`(not ${sure})`, sure: db`(not ${may})` };
    }
    if ("test" in part) return verdictOn(db, cell(part.subject), types[part.subject] ?? "text", part);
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
  const cells = () =>
    subjects.reduce((list, subject, at) => db`${list}, (${cellOf(history, subject)}) collate "C" as ${cell(at)}`, db``);
  return {
    // Without the limits, Postgres would work out each value wherever it is used.
    versions: (rest, limit) => db`
      select id, previous_id, snapshot, kind, key ${cells()} from (
        select id, previous_id, snapshot, kind, key, data,
          case when ${screen(history, filter)} then replace(data, ',null', ${`,"${NO_VALUE}"`}::text) end as quoted
        from rowtrail.row_versions v ${rest} limit ${limit}) v
      limit ${limit}`,
    mayMatch: joined(db, "or", [...unknown, verdict(condition).may]),
  };
}

/** Filters have endless shapes, and a connection would keep a prepared statement for each. */
export function unprepared<Query extends object>(query: Query): Query {
  return Object.assign(query, { options: { prepare: false } });
}
