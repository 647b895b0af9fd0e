import type { Session, Troubles } from "../client/operations.generated.ts";

/** A line of the overview. */
export interface Entry {
  name: string;
  /** For a group: how many tables it has, and whether they are listed under it. */
  tables?: { count: number; open: boolean };
  /** It is listed under its group. */
  nested?: boolean;
}

export interface Asked {
  search: string;
  show: "held" | "failing" | undefined;
  /** The groups that the reader has folded or unfolded, against how they would be. */
  toggled: readonly string[];
}

const namesOf = (...lists: { name: string }[][]) => new Set(lists.flat().map(({ name }) => name));

/** Groups and the pipelines outside them, with those first that need a person. A search unfolds to the tables it finds. */
export function entriesOf(
  { groups, pipelines }: Pick<Session, "groups" | "pipelines">,
  troubles: Troubles,
  { search, show, toggled }: Asked,
) {
  const troubled = {
    held: namesOf(troubles.held, troubles.heldGroups),
    failing: namesOf(troubles.failing, troubles.failingGroups),
  };
  const rank = (name: string) => (troubled.held.has(name) ? 0 : troubled.failing.has(name) ? 1 : 2);
  const inOrder = (some: { name: string }[]) =>
    some.map(({ name }) => name).sort((a, b) => rank(a) - rank(b) || a.localeCompare(b, "en", { numeric: true }));
  const matches = (name: string) => name.toLowerCase().includes(search.trim().toLowerCase());
  const passes = (name: string) => !show || troubled[show].has(name);
  const tablesOf = Map.groupBy(pipelines, ({ group }) => group?.name);
  const groupNames = namesOf(groups);
  const tops = inOrder([...groups, ...(tablesOf.get(undefined) ?? [])]);
  const entries = tops.filter(passes).flatMap((name): Entry[] => {
    if (!groupNames.has(name)) return matches(name) ? [{ name }] : [];
    const all = tablesOf.get(name) ?? [];
    const found = inOrder(all).filter((table) => matches(table) && passes(table));
    if (!matches(name) && found.length === 0) return [];
    const open = !matches(name) !== toggled.includes(name);
    const tables = open ? found.map((table) => ({ name: table, nested: true })) : [];
    return [{ name, tables: { count: all.length, open } }, ...tables];
  });
  const count = (names: Set<string>) => tops.filter((name) => names.has(name)).length;
  return { entries, counts: { all: tops.length, held: count(troubled.held), failing: count(troubled.failing) } };
}
