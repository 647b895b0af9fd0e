// The options that pick changes. A name that can't match is an error, so that a typo never reads as "no changes".

import type { GivenSelection } from "../app/index.js";
import { quote, suggest } from "../base/index.js";
import type { PlanGroup } from "../delivery/index.js";
import type { Risk } from "../gate/index.js";
import type { ChangeFilter, History } from "../history/index.js";
import { type ChangeKind, namesOf, parseFilter, type RowFilter } from "../rows/index.js";
import { badUsage } from "./exit.js";

export interface FilterOptions {
  kind?: ChangeKind[];
  column?: string;
}

/** A filter as it was typed. */
export function rowFilter(text: string | undefined): RowFilter | undefined {
  return text === undefined ? undefined : parseFilter(text);
}

export interface SelectionOptions extends FilterOptions {
  /** In a group. */
  table?: string;
  key?: string[];
  risk?: Risk[];
  rule?: string[];
  /** Rejected changes, instead of held ones. */
  withheld?: boolean;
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

/** The same selection, as the words of another command. */
export function selectionWords({ key = [], kind, risk, rule = [], column, withheld }: SelectionOptions): string[] {
  return [
    ...(withheld ? ["--withheld"] : []),
    ...key.flatMap((text) => ["--key", text]),
    ...(kind ? ["--kind", kind.join(",").toLowerCase()] : []),
    ...(risk ? ["--risk", risk.join(",").toLowerCase()] : []),
    ...rule.flatMap((name) => ["--rule", name]),
    ...(column === undefined ? [] : ["--column", column]),
  ];
}
