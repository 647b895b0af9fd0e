import * as z from "zod";
import { quote } from "../base/index.js";
import { isTagged, type Row, TAGGED, tagOf, untaggedRow } from "../rows/index.js";
import { textOutput } from "./cells.js";
import { inOut } from "./settings.js";
import { badValue, fieldOf, type TracedColumn, transformer, withColumns } from "./stage.js";

type Apply = (rows: Row[]) => Row[];

/** Steps see plain values. A column that they only keep, rename or copy has its tags back afterwards. */
export function aroundTags(before: readonly TracedColumn[], after: readonly TracedColumn[], apply: Apply): Apply {
  if (!before.some(isTagged)) return apply;
  // Such a column is the only one to pass on its `native`.
  const sources = after.map((column) =>
    isTagged(column) ? before.findIndex(({ native }) => native === column.native) : -1,
  );
  const tagged = (row: Row, result: Row) => sources.map((from, at) => (from < 0 ? result[at] : row[from]) ?? null);
  return (rows) => rows.flatMap((row) => apply([untaggedRow(before, row)]).map((result) => tagged(row, result)));
}

function objectId(text: string): string {
  if (/^[0-9a-f]{24}$/i.test(text)) return text.toLowerCase();
  // It is what a destination holds instead, on its way to being replaced.
  if (tagOf(text)) return text;
  throw badValue(`${quote(text)} isn't an ObjectId, which has 24 hex digits. Correct it, or filter its row out first.`);
}

export const toObjectId = transformer(z.strictObject(inOut), ({ inField, outField }, columns) => {
  const field = fieldOf(columns, inField, "inField");
  const native = { system: TAGGED, type: "objectId or null" };
  return withColumns(columns, [textOutput(field, { name: outField ?? inField, type: "text", native }, objectId)]);
});
