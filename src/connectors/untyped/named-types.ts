import * as z from "zod";
import type { DeclaredType } from "../../config/index.js";
import { COLUMN_TYPES, type ColumnType } from "../../rows/index.js";
import { CASTS } from "../../transformers/index.js";

/** Our names of types, and V1's. */
const TYPES = new Map<string, ColumnType>([
  ...COLUMN_TYPES.map((type) => [type, type] as const),
  ...[...CASTS].flatMap(([name, { type }]) => [[name, type] as const, [name.replace("UInt", "Uint"), type] as const]),
  ...Object.entries<ColumnType>({ Date: "date", Datetime: "timestamp", Time: "time", Decimal: "decimal" }),
  ...["Duration", "Binary", "Categorical", "Enum"].map((name) => [name, "text"] as const),
  ...["Struct", "List", "Array", "Object"].map((name) => [name, "json"] as const),
]);

export const typesSetting = z
  .record(z.string(), z.enum([...TYPES.keys()]))
  .optional()
  .describe("Column types, by Rowtrail's or V1's names");

export function namedTypes({ types = {} }: { types?: Record<string, string> }): Map<string, DeclaredType> {
  return new Map(Object.entries(types).map(([name, type]) => [name, { type: TYPES.get(type) ?? "text" }]));
}
