import { useQuery } from "@tanstack/react-query";
import { References } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";

export type Reference = NonNullable<References["group"]>["references"][number];

/** They change only with a run, so they are asked for again only when `run` has become another or has ended. */
export function useReferences(group: string, run: string | null | undefined) {
  const options = apiQuery(References, { pipeline: group });
  return useQuery({ ...options, queryKey: [...options.queryKey, run ?? ""], staleTime: "static" });
}

/** Each table after those that it refers to. A cycle is cut where it closes. */
export function parentsFirst<Table>(
  tables: readonly Table[],
  nameOf: (table: Table) => string,
  references: readonly Reference[],
): Table[] {
  const parents = Map.groupBy(references, ({ child }) => child);
  const depths = new Map<string, number>();
  function depthOf(name: string): number {
    if (!depths.has(name)) {
      depths.set(name, -1);
      depths.set(name, Math.max(-1, ...(parents.get(name) ?? []).map(({ parent }) => depthOf(parent))) + 1);
    }
    return depths.get(name) ?? 0;
  }
  return tables.toSorted(
    (a, b) => depthOf(nameOf(a)) - depthOf(nameOf(b)) || nameOf(a).localeCompare(nameOf(b), "en", { numeric: true }),
  );
}
