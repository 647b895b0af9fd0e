// Rows as the bodies of requests.

import { quote, RowtrailError } from "../../base/index.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../rows/index.js";
import { encoded } from "./parameters.js";
import { UNSENDABLE } from "./placeholders.js";
import { FORM_TYPE } from "./settings.js";
import type { WriteRequest } from "./write-settings.js";

const memberOf = (object: JsonObject, name: string) => (Object.hasOwn(object, name) ? object[name] : undefined);

function withMember(object: JsonObject, column: string, steps: string[], value: Json): JsonObject {
  const [whole, [first = "", ...rest]] = [steps.join("."), steps];
  if (rest.length === 0 || Object.hasOwn(object, whole)) return { ...object, [whole]: value };
  const inner = memberOf(object, first) ?? null;
  if (isJsonObject(inner) || (inner === null && value !== null)) {
    return { ...object, [first]: withMember(inner ?? {}, column, rest, value) };
  }
  // A read gives NULL for each member of an object that is null.
  if (value === null) return inner === null ? { ...object, [first]: null } : object;
  throw new RowtrailError(UNSENDABLE, `column ${quote(column)} would be a member of a value that isn't an object`);
}

/** Nests dotted columns again, on top of a record whose other members stay. */
export function nested(values: Iterable<[string, Json]>, record: JsonObject = {}): JsonObject {
  // A parent goes first, so that its NULL doesn't replace its members.
  const inOrder = [...values].sort(([a], [b]) => Number(a.includes(".")) - Number(b.includes(".")));
  return inOrder.reduce((object, [column, value]) => withMember(object, column, column.split("."), value), record);
}

/** For an update that leaves other members alone: an object that is null would take those too. */
export function nestedPatch(values: [string, Json][]): JsonObject {
  const objects = values.flatMap(([column]): [string, Json][] => (column.includes(".") ? [[column, true]] : []));
  return nested(values, nested(objects));
}

function placed(body: Json | undefined, [step, ...rest]: string[], value: Json): Json {
  if (step === undefined) return isJsonObject(body) && isJsonObject(value) ? { ...body, ...value } : value;
  if (/^\d{1,3}$/.test(step) && !isJsonObject(body)) {
    const list = Array.isArray(body) ? [...body] : [];
    list[Number(step)] = placed(list[Number(step)], rest, value);
    return Array.from(list, (item) => item ?? null);
  }
  const object = isJsonObject(body) ? body : {};
  return { ...object, [step]: placed(memberOf(object, step), rest, value) };
}

/** Puts one row, or with `accepts_multiple` the list of them, at `object_path`. */
export function withRows({ body_options }: WriteRequest, body: Json, rows: JsonObject[]): Json {
  const steps = body_options?.object_path ? body_options.object_path.split(".") : [];
  if (!body_options?.accepts_multiple) return placed(body, steps, rows[0] ?? {});
  return placed(body, steps.at(-1) === "0" ? steps.slice(0, -1) : steps, rows);
}

/** As Rails, PHP and Express read a form: `address[city]=Oslo`. It has no NULL. */
function formPairs(name: string, value: Json): string[] {
  if (!Array.isArray(value) && !isJsonObject(value)) return [`${encoded(name)}=${encoded(String(value ?? ""))}`];
  return Object.entries(value).flatMap(([member, inner]) => formPairs(name ? `${name}[${member}]` : member, inner));
}

export function bodyText({ body_type }: WriteRequest, body: Json): string | undefined {
  if (body === null) return undefined;
  return body_type === FORM_TYPE ? formPairs("", body).join("&") : stringifyJson(body);
}
