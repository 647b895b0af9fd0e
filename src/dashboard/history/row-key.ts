import type { JsonObject } from "../client/json.ts";
import type { PipelineSummary } from "../client/operations.generated.ts";
import { usePlace } from "../shell/router.tsx";

export interface RowKey {
  columns: readonly string[];
  parts: string[];
  /** The same columns, if they aren't the pipeline's present ones. */
  by: readonly string[] | undefined;
  value: JsonObject;
}

/** The key in the URL, if it is whole. */
export function useRowKey({ keyColumns }: PipelineSummary): RowKey | undefined {
  const { params } = usePlace();
  const [parts, by] = [params.getAll("key"), params.has("by") ? params.getAll("by") : undefined];
  const columns = by ?? keyColumns;
  if (parts.length === 0 || parts.length !== columns.length) return undefined;
  return { columns, parts, by, value: Object.fromEntries(columns.map((column, at) => [column, parts[at] ?? ""])) };
}
