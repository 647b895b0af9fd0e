import type { WriteShape } from "../types.js";
import type { Expectations } from "../untyped/names.js";
/** For the names that a file has, the new name of each that a delivery renames. */
export function renamesIn(names: readonly string[], { renames = [] }: WriteShape): Map<string, string> {
  const present = new Set(names);
  const due = renames.filter(({ from, to }) => !present.has(to) && present.delete(from) && present.add(to));
  return new Map(due.map(({ from, to }) => [from, to]));
}

/** What a file is expected to have before its columns are renamed. */
export function expectedBefore(expectations: Expectations, { renames = [] }: WriteShape): Expectations {
  const { previous, key } = expectations;
  const formerly = (name: string) => renames.find(({ to }) => to === name)?.from ?? [];
  const former = previous.flatMap((column) => [formerly(column.name)].flat().map((name) => ({ ...column, name })));
  return { ...expectations, previous: [...former, ...previous], key: [...key, ...key.flatMap(formerly)] };
}
