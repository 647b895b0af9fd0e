// A group's tables and the foreign keys between them, as a search for related rows sees them.

import { allOf, quote, RowtrailError, suggest } from "../../base/index.js";
import { named, parentsFirst, type TableDefinition, type TableId } from "../../connectors/index.js";
import {
  type History,
  layoutAt,
  nameInGroup,
  openHistory,
  type Pipeline,
  type WantedValues,
} from "../../history/index.js";
import {
  type Column,
  exactForm,
  identityOf,
  isRowKey,
  keyColumnsOf,
  matchColumns,
  namesOf,
  ROW_KEY,
  type TypedRow,
} from "../../rows/index.js";
import type { Db } from "../../store/index.js";

/** A table that is or was in the group. */
export interface GroupTable {
  pipeline: Pipeline;
  definition: TableDefinition;
}

export interface Searched extends GroupTable {
  history: History;
  key: Column[];
  /** Of the rows found, in every era. */
  keys: Set<string>;
  /** Where some columns have the one that a foreign key names, under whatever name it had then, or -1. */
  placeIn(columns: readonly Column[], name: string): number;
}

export interface Link {
  /** `invoice.customer_id`. A keyless table's link among its equal rows has none. */
  name?: string;
  child: Searched;
  parent: Searched;
  columns: string[];
  parentColumns: string[];
  /** What the rows that were found have had in `parentColumns`. */
  values: Set<string>;
  /** It compares text without regard to case. */
  folds: boolean;
  used: boolean;
}

export const shownName = ({ pipeline }: GroupTable) =>
  pipeline.group === null ? pipeline.name : nameInGroup(pipeline);

export const columnsOf = ({ history }: Pick<Searched, "history">) => layoutAt(history, history.newest.number).columns;

function columnFinder({ layouts }: History): Searched["placeIn"] {
  function find(columns: readonly Column[], name: string): number {
    const { columns: known = [] } = layouts.findLast((layout) => named(layout.columns, name)) ?? {};
    const column = named(known, name);
    if (column && layouts.some((layout) => layout.columns === columns)) {
      return matchColumns(columns, known)[known.indexOf(column)] ?? -1;
    }
    // A destination's rows have its own spelling of the names that the columns had then.
    const same = layouts.flatMap((layout) =>
      layout.columns.filter((each) => identityOf(each) === identityOf(column ?? { name })),
    );
    const [found] = [name, ...namesOf(same).reverse()].flatMap((each) => named(columns, each) ?? []);
    return found ? columns.indexOf(found) : -1;
  }
  const places = new WeakMap<readonly Column[], Map<string, number>>();
  return (columns, name) => {
    const known = places.get(columns) ?? new Map<string, number>();
    const place = known.get(name) ?? find(columns, name);
    places.set(columns, known.set(name, place));
    return place;
  };
}

/** What a row has in the columns of one end of a link. Undefined if any is NULL, so that it refers to nothing. */
export function valueAt(link: Link, end: "child" | "parent", { columns, cells }: TypedRow): string | undefined {
  const values = (end === "child" ? link.columns : link.parentColumns).map((name) => {
    const at = link[end].placeIn(columns, name);
    const [column, cell = null] = [columns[at], cells[at]];
    return column && cell !== null ? exactForm(column.type, cell) : null;
  });
  if (values.includes(null)) return undefined;
  return JSON.stringify(link.folds ? values.map((value) => value?.trimEnd().toLowerCase()) : values);
}

/** How to look for some of a link's values at one of its ends. */
export function wantedAt(link: Link, end: "child" | "parent", values: Iterable<string>): WantedValues {
  const names = end === "child" ? link.columns : link.parentColumns;
  return {
    columnsIn({ columns }) {
      const found = names.flatMap((name) => columns[link[end].placeIn(columns, name)] ?? []);
      return found.length === names.length ? found : undefined;
    },
    values: [...values].map((value): string[] => JSON.parse(value)),
    folds: link.folds,
  };
}

export const hasChangedKey = ({ history }: Searched) => history.layouts.some(({ era }) => era);

/** Whether a parent's key alone tells what its children refer to. */
export const isByKey = ({ parent, parentColumns }: Link) =>
  !hasChangedKey(parent) && parentColumns.every((name) => parent.placeIn(parent.key, name) >= 0);

function linksOf(tables: readonly Searched[]): Link[] {
  const placed = ({ schema, name }: TableId) =>
    tables.filter(({ definition }) => definition.schema === schema && definition.name === name);
  const fresh = () => ({ values: new Set<string>(), used: false });
  return tables.flatMap((child): Link[] => {
    const hash = ROW_KEY.slice(0, 1);
    const equals = { child, parent: child, columns: hash, parentColumns: hash, folds: false, ...fresh() };
    const { foreignKeys, system } = child.definition;
    const declared = foreignKeys.flatMap(({ columns, parent: id, parentColumns }) => {
      const name = `${shownName(child)}.${columns.join("+")}`;
      const folds =
        system === "sqlserver" ||
        system === "mysql" ||
        columns.some((each) => /citext/.test(JSON.stringify(named(columnsOf(child), each)?.native ?? "")));
      return placed(id).map((parent) => ({ name, child, parent, columns, parentColumns, folds, ...fresh() }));
    });
    return isRowKey(namesOf(child.key)) ? [...declared, equals] : declared;
  });
}

/** The tables, parents first, and their links except for those that `notThrough` names. */
export async function openLinks(db: Db, group: readonly GroupTable[], notThrough: readonly string[] = []) {
  const opening = group.map(async ({ pipeline, definition }): Promise<Searched> => {
    const history = await openHistory(db, pipeline.id);
    const { columns, key } = layoutAt(history, history.newest.number);
    const placeIn = columnFinder(history);
    return { pipeline, definition, history, key: keyColumnsOf(columns, key), keys: new Set(), placeIn };
  });
  const all = await allOf(opening);
  const declared = linksOf(all);
  const names = [...new Set(declared.flatMap(({ name }) => name ?? []))];
  const unknown = notThrough.find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw new RowtrailError(
      "BAD_USAGE",
      `The group has no foreign key ${quote(unknown)}. ${suggest(unknown.slice(0, 200), names)}`,
    );
  }
  const links = declared.filter(({ name }) => name === undefined || !notThrough.includes(name));
  const places = links.map(({ child, parent }) => ({
    child: all.indexOf(child),
    parent: all.indexOf(parent),
    optional: false,
  }));
  return { tables: parentsFirst(all.length, places).flatMap((at) => all[at] ?? []), links };
}
