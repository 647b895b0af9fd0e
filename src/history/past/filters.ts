// Finds a filter's columns in a pipeline's history, under any name that they have had.
import { quote, RowtrailError, suggest } from "../../base/index.js";
import { type BoundFilter, bindFilter, namesOf, placeOf, type RowFilter, type Subject } from "../../rows/index.js";
import type { History } from "../history.js";
import type { Layout } from "../layouts.js";

/** The column that has a name in the first of `naming` that knows it, as the first of `typing` that has it has it. */
function follow(name: string, naming: readonly Layout[], typing: readonly Layout[]): Subject | undefined {
  const among = naming.find(({ columns }) => namesOf(columns).includes(name))?.columns;
  const named = among?.find((column) => column.name === name);
  if (!among || !named) return undefined;
  for (const { columns } of typing) {
    const column = columns[placeOf({ column: named, among }, columns)];
    if (column) return { column, among: columns };
  }
  return undefined;
}

/** Binds a filter to the rows of one layout, or else to rows of any time, whose columns then have their latest types. */
export function filterOn({ layouts }: History, filter: RowFilter, layout?: Layout): BoundFilter {
  const latestFirst = layouts.toReversed();
  const typing = layout ? [layout] : latestFirst;
  return bindFilter(filter, (name) => {
    const subject = follow(name, [...typing, ...latestFirst], typing);
    if (subject) return subject;
    const problem = follow(name, latestFirst, latestFirst) ? "the table didn't have at that moment" : "doesn't exist";
    const known = [...new Set(typing.flatMap(({ columns }) => namesOf(columns)))];
    throw new RowtrailError(
      "UNKNOWN_COLUMN",
      `The filter names the column ${quote(name)}, which ${problem}. ${suggest(name.slice(0, 200), known)}`,
    );
  });
}
