// The configuration's `filter`, as the driver takes it.

import type { Document } from "mongodb";
import { messageOf } from "../../base/index.js";
import { ExactNumber, isJsonObject, type Json, type JsonObject, parseValue, stringifyJson } from "../../rows/index.js";
import { DatabaseError } from "../database/sessions.js";
import { jsonToBson } from "./encode.js";
import type { Driver } from "./server.js";

const EXTENDED = /^\$(oid|date|number(Int|Long|Double|Decimal)|uuid|binary|timestamp|regularExpression|minKey|maxKey)$/;
const LOGICAL = new Set(["$and", "$or", "$nor"]);
const COMPARISONS = new Set(["$eq", "$gt", "$gte", "$lt", "$lte", "$in"]);
const NEGATIONS = new Set(["$ne", "$nin"]);

const momentOf = (value: Json) => (typeof value === "string" ? parseValue("timestamptz", value) : undefined);

function extended(driver: Driver, value: JsonObject): unknown {
  try {
    const { $date } = value;
    // JavaScript would take a time without a zone for local.
    if (typeof $date === "string") return new Date(new Date(momentOf($date) ?? Number.NaN).toISOString());
    return driver.BSON.EJSON.parse(stringifyJson(value), { relaxed: false });
  } catch (error) {
    throw new DatabaseError("BAD_QUERY", `${stringifyJson(value)} isn't a value (${messageOf(error)}). Correct it.`);
  }
}

/** Settings as BSON, with Extended JSON for the values that YAML lacks. */
export function settingToBson(driver: Driver, value: Json): unknown {
  if (value instanceof ExactNumber) return jsonToBson(driver, value.text, false);
  if (Array.isArray(value)) return value.map((item) => settingToBson(driver, item));
  if (!isJsonObject(value)) return value;
  const members = Object.entries(value);
  if (members.length === 1 && EXTENDED.test(members[0]?.[0] ?? "")) return extended(driver, value);
  return Object.fromEntries(members.map(([name, member]) => [name, settingToBson(driver, member)]));
}

function asDates(value: Json): Json {
  if (Array.isArray(value)) return value.map(asDates);
  return momentOf(value) ? { $date: value } : value;
}

/** YAML doesn't say whether 2026-01-31 is text or a date, and MongoDB never compares the two. So it stands for both. */
function withDates(filter: JsonObject): JsonObject {
  const both: Json[] = [];
  const rest = Object.entries(filter).flatMap(([name, condition]): [string, Json][] => {
    if (LOGICAL.has(name) && Array.isArray(condition))
      return [[name, condition.map((each) => (isJsonObject(each) ? withDates(each) : each))]];
    if (name[0] === "$") return [[name, condition]];
    const tests = Object.entries(isJsonObject(condition) ? condition : { $eq: condition });
    const dated = tests.filter(
      ([test, to]) => (COMPARISONS.has(test) || NEGATIONS.has(test)) && [to].flat().some(momentOf),
    );
    if (dated.length === 0) return [[name, condition]];
    for (const [test, to] of dated)
      both.push({
        [NEGATIONS.has(test) ? "$and" : "$or"]: [to, asDates(to)].map((each) => ({ [name]: { [test]: each } })),
      });
    const others = tests.filter((test) => !dated.includes(test));
    return others.length > 0 ? [[name, Object.fromEntries(others)]] : [];
  });
  return both.length > 0 ? { $and: [Object.fromEntries(rest), ...both] } : Object.fromEntries(rest);
}

export const filterToBson = (driver: Driver, filter: JsonObject) =>
  settingToBson(driver, withDates(filter)) as Document;

export const isEmpty = (document: object) => Object.keys(document).length === 0;

/** Whether a query would take a field's name for that field, and not for a path or an operator. */
export const isPlainName = (name: string) => /^[^$.][^.]*$/.test(name);

export const fieldNamed = (name: string) => ({ $getField: { field: { $literal: name }, input: "$$ROOT" } });
