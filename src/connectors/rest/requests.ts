// The request that writes some rows.

import type { Json, JsonObject } from "../../rows/index.js";
import { cellValue } from "../../transformers/index.js";
import type { Action, Step } from "../steps.js";
import type { WriteShape } from "../types.js";
import { bodyText, nested, nestedPatch, withRows } from "./bodies.js";
import { assignedColumns, isMarked, type Outlet } from "./outlet.js";
import { memberAt } from "./paths.js";
import { filledBody, filledUrl, placeholdersOf, textOf, type Values } from "./placeholders.js";
import type { WriteRequest } from "./write-settings.js";

/** A step, with the record that the API lists for it. */
export interface Item {
  action: Action;
  step: Step;
  record: JsonObject | undefined;
}

/** A column's member in a record. As in a read, another case will do. */
export function valueIn(record: JsonObject, column: string): Json | undefined {
  const alike = () => Object.keys(record).find((name) => name.toLowerCase() === column.toLowerCase());
  return memberAt(record, column) ?? record[alike() ?? ""];
}

/** PUT replaces a record, and a request without a placeholder has only its body to tell the server's id by. */
export function sendsWholeRecord(request: WriteRequest): boolean {
  return (
    request.body_options?.wholeRecord ??
    (request.method.toUpperCase() === "PUT" || placeholdersOf(request).length === 0)
  );
}

function ownValues({ columns, key }: WriteShape, { address, row }: Step): Map<string, Json> {
  return new Map(
    columns.flatMap((column, at): [string, Json][] => {
      const cell = row.length > 0 ? row[at] : address[key.indexOf(column.name)];
      return cell === undefined ? [] : [[column.name, cell === null ? null : cellValue(column, cell)]];
    }),
  );
}

function rowOf(outlet: Outlet, request: WriteRequest, shape: WriteShape, { action, step, record }: Item): JsonObject {
  const { soft, config } = outlet;
  const isNew = action === "create" && !record;
  // A row that is put back has the id that it once had, and the server's times.
  const unwritten = [
    ...(isNew && !shape.asFound ? [] : config.skipColumns),
    ...(shape.asFound ? assignedColumns(outlet) : []),
  ];
  const values = ownValues(shape, step);
  for (const name of unwritten) if (!shape.key.includes(name)) values.delete(name);
  if (soft && action === "delete") values.set(soft.field, soft.deleted);
  else if (soft && record && isMarked(outlet, record) && !values.has(soft.field)) values.set(soft.field, soft.active);
  if (isNew) return nested(values);
  return record && sendsWholeRecord(request) ? nested(values, record) : nestedPatch([...values]);
}

/** Throws UNSENDABLE for a row that it can't be made of. Only a request with `accepts_multiple` takes several. */
export function requestFor(outlet: Outlet, request: WriteRequest, shape: WriteShape, items: Item[]) {
  const [first] = items;
  const own = first ? ownValues(shape, first.step) : new Map<string, Json>();
  // The record says where the row is now.
  const values: Values = (name) => (first?.record ? valueIn(first.record, name) : own.get(name));
  const around = filledBody(request, (name) => {
    if (first?.action !== "delete")
      return !assignedColumns(outlet).includes(name) && own.has(name) ? own.get(name) : values(name);
    // To a server, a delete that names no row may mean them all.
    if (!outlet.soft) textOf(name, values);
    return values(name);
  });
  const isBare =
    first?.action === "delete" && !outlet.soft && !request.body_options && placeholdersOf(request).length > 0;
  const body = isBare
    ? around
    : withRows(
        request,
        around,
        items.map((item) => rowOf(outlet, request, shape, item)),
      );
  return { url: filledUrl(outlet.settings.base_url, request, values), body: bodyText(request, body) };
}
