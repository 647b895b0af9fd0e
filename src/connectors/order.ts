/** A foreign key between two tables of a list, by their positions. */
export interface TableLink {
  child: number;
  parent: number;
  columns: string[];
  parentColumns: string[];
  /** The child can be written first, with NULL for the time being. */
  optional: boolean;
  /** A person made it, so it never gives way. */
  firm?: boolean;
}

/** The positions of a list's tables, parents first and otherwise as listed. A cycle is cut at an optional link. */
export function parentsFirst(count: number, links: readonly Pick<TableLink, "child" | "parent" | "optional">[]) {
  const parents = Array.from({ length: count }, (): number[] => []);
  function withAncestors(table: number, found: Set<number>): Set<number> {
    if (found.has(table)) return found;
    for (const parent of parents[table] ?? []) withAncestors(parent, found);
    return found.add(table);
  }
  for (const { child, parent } of links.toSorted((a, b) => Number(a.optional) - Number(b.optional))) {
    if (!withAncestors(parent, new Set()).has(child)) parents[child]?.push(parent);
  }
  const order = new Set<number>();
  for (let table = 0; table < count; table++) withAncestors(table, order);
  return [...order];
}
