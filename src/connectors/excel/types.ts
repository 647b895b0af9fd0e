import type { DeclaredType } from "../../config/types.js";
import { COLUMN_TYPES, type ColumnType } from "../../rows/columns.js";
import { CASTS } from "../../transformers/casts.js";

/** What `sourceConfig.types` accepts: our names, and V1's. */
export const SHEET_TYPES = new Map<string, DeclaredType>([
  ...COLUMN_TYPES.map((type): [string, DeclaredType] => [type, { type }]),
  ...[...CASTS].map(([name, { type }]): [string, DeclaredType] => [name, { type }]),
  ...Object.entries<ColumnType>({ Date: "date", Datetime: "timestamp", Time: "time", Decimal: "decimal" }).map(
    ([name, type]): [string, DeclaredType] => [name, { type }],
  ),
]);
