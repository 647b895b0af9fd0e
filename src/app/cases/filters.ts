// What picks changes. A name that can't match is an error, so that a typo never reads as "no changes".

import { quote, suggest } from "../../base/index.js";
import type { PlanGroup } from "../../delivery/index.js";
import type { ChangeFilter, History } from "../../history/index.js";
import { namesOf, parseFilter, type RowFilter } from "../../rows/index.js";
import type { GivenSelection } from "../keys.js";
import type { FilterOptions, SelectionOptions, SideOptions } from "./inputs.js";
import { badUsage } from "./use-case.js";

/** A filter as it was typed. */
export function rowFilter(text: string | undefined): RowFilter | undefined {
  return text === undefined ? undefined : parseFilter(text);
}

export function rowFilters({ whereBefore, whereAfter }: SideOptions) {
  return { whereBefore: rowFilter(whereBefore), whereAfter: rowFilter(whereAfter) };
}

/** For a group, it takes the histories of all the tables. */
export function changeFilter(histories: History | History[], { kind, column }: FilterOptions): ChangeFilter {
  const layouts = [histories].flat().flatMap((history) => history.layouts);
  const known = [...new Set(layouts.flatMap(({ columns }) => namesOf(columns)))];
  if (column !== undefined && !known.includes(column)) {
    throw badUsage(
      `The ${Array.isArray(histories) ? "group" : "pipeline"} has no column named ${quote(column)}. ${suggest(column, known)}`,
    );
  }
  return { kinds: kind, column };
}

/** Undefined when the options select nothing in particular. */
export function selection(
  history: History | History[],
  groups: PlanGroup[],
  options: SelectionOptions,
): GivenSelection | undefined {
  const { key, kind, risk, rule, withheld } = options;
  const known = [...new Set(groups.flatMap((group) => group.rule ?? []))];
  const unknown = rule?.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw badUsage(`No rule named ${quote(unknown)} caught a change of this run. ${suggest(unknown, known)}`);
  }
  const keys = key?.map((text) => ({ text }));
  const selected = { keys, kinds: kind, risks: risk, rules: rule, column: changeFilter(history, options).column };
  return withheld || Object.values(selected).some((part) => part !== undefined) ? selected : undefined;
}
