// Which rows of a group have ever referred to one row, at any depth. It follows the source's foreign keys from parent
// to child, and reads what the store has of a table once for each time that more of its parents' rows were found.

import { allOf, quote, RowtrailError, suggest, tableNameParts } from "../../base/index.js";
import type { PipelineConfig } from "../../config/index.js";
import { named, parentsFirst, type TableDefinition, type TableId } from "../../connectors/index.js";
import { allSeenRows, type Copy, cascadeCopies, keptRows } from "../../delivery/index.js";
import {
  allVersionRows,
  type History,
  layoutAt,
  nameInGroup,
  openHistory,
  type Pipeline,
} from "../../history/index.js";
import {
  type Cell,
  type Column,
  exactForm,
  isJsonObject,
  isRowKey,
  keyColumnsOf,
  keyEncoder,
  keyParts,
  namesOf,
  parseJson,
  ROW_KEY,
  stringifyJson,
  type TypedRow,
} from "../../rows/index.js";
import { type Db, only } from "../../store/index.js";
import type { Taken } from "./store.js";

/** A table that is or was in the group. */
export interface Relative {
  pipeline: Pipeline;
  config: PipelineConfig | undefined;
  definition: TableDefinition;
}

/** The rows found in one table. */
export interface RelatedRows extends Taken {
  config: PipelineConfig | undefined;
  /** The foreign keys that led to them. */
  through: string[];
}

interface Searched extends Relative {
  history: History;
  key: Column[];
  keys: Set<string>;
  /** The copies that cascades left of its rows, under any table. */
  copies: Copy[];
  strays: Map<string, Taken["strays"][number]>;
}

interface Link {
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

/** Gives a column's value in its exact form. */
type Cells = (name: string) => Cell;

const shownName = ({ pipeline }: Relative) => (pipeline.group === null ? pipeline.name : nameInGroup(pipeline));
const columnsOf = ({ history }: Searched) => layoutAt(history, history.newest.number).columns;

function cellsOf({ columns, cells }: TypedRow): Cells {
  return (name) => {
    const column = named(columns, name);
    const cell = column ? (cells[columns.indexOf(column)] ?? null) : null;
    return column && cell !== null ? exactForm(column.type, cell) : null;
  };
}

function valueIn(cells: Cells, names: readonly string[], { folds }: Link): string | undefined {
  const values = names.map(cells);
  if (values.includes(null)) return undefined;
  return JSON.stringify(folds ? values.map((value) => value?.trimEnd().toLowerCase()) : values);
}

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
        columns.some((each) => /citext/.test(JSON.stringify(named(columnsOf(child), each)?.native ?? "")));
      return placed(id).map((parent) => ({ name, child, parent, columns, parentColumns, folds, ...fresh() }));
    });
    return isRowKey(namesOf(child.key)) ? [...declared, equals] : declared;
  });
}

/** A cascade's copy names its table as the destination does. */
function isCopyOf({ place }: Copy, { config, definition }: Relative): boolean {
  const settings = config?.destination?.config;
  const written =
    isJsonObject(settings) && typeof settings.table === "string"
      ? tableNameParts(settings.table).at(-1)?.text
      : undefined;
  return `.${place.replace(/["[\]]/g, "")}`.toLowerCase().endsWith(`.${written ?? definition.name}`.toLowerCase());
}

/** A cascade copies rows as JSON objects. */
function copiedRow(table: Searched, data: string): { key: string | undefined; row: TypedRow } {
  const object = parseJson(data);
  const fields = Object.entries(isJsonObject(object) ? object : {}).map(([name, value]) => ({ name, value }));
  const columns = columnsOf(table);
  const cells = columns.map(({ name }) => {
    const value = named(fields, name)?.value ?? null;
    return value === null || typeof value === "string" ? value : stringifyJson(value);
  });
  const key = namesOf(table.key);
  const keyed = key.every((name) => cells[namesOf(columns).indexOf(name)] !== null);
  return { key: keyed ? keyEncoder(columns, key)(cells) : undefined, row: { columns, cells } };
}

const isByKey = ({ parent, parentColumns }: Link) => parentColumns.every((name) => named(parent.key, name));

/** A value that isn't the key can pass from one row to another, and nothing says whose its children were. */
async function refuseSharedValues(links: readonly Link[], signal: AbortSignal): Promise<void> {
  for (const link of links.filter((each) => each.used && !isByKey(each))) {
    const { name, parent, parentColumns, values } = link;
    const isOthers = ({ key, row }: { key: string; row: TypedRow }) =>
      !parent.keys.has(key) && values.has(valueIn(cellsOf(row), parentColumns, link) ?? "");
    for await (const rows of allVersionRows(parent.history)) {
      signal.throwIfAborted();
      if (!rows.some(isOthers)) continue;
      const problem = `Another row of ${quote(shownName(parent))} has had the same ${parentColumns.join(", ")}, so ${name} may lead to its rows too`;
      throw new RowtrailError(
        "AMBIGUOUS",
        `${problem}. Erase with --not-through ${name} (notThrough), and then those rows one by one.`,
      );
    }
  }
}

async function follow(
  db: Db,
  tables: readonly Searched[],
  links: readonly Link[],
  [root, key]: [Searched, string],
  signal: AbortSignal,
) {
  const due = new Set([root]);
  const from = new Map(tables.map((table) => [table, links.filter(({ parent }) => parent === table)]));
  function offer(link: Link, cells: Cells): void {
    const value = valueIn(cells, link.parentColumns, link);
    if (value === undefined || link.values.has(value)) return;
    link.values.add(value);
    due.add(link.child);
  }
  function take(table: Searched, key: string): void {
    table.keys.add(key);
    for (const link of from.get(table) ?? []) {
      if (isByKey(link)) offer(link, cellsOf({ columns: table.key, cells: keyParts(key) }));
      // Its other versions may have other values, and may have been passed already.
      else due.add(table);
    }
  }
  async function search(table: Searched): Promise<void> {
    const incoming = links.filter(({ child }) => child === table);
    const byValue = (from.get(table) ?? []).filter((link) => !isByKey(link));
    /** Whether the row is one of those to erase. */
    function look(key: string | undefined, row: TypedRow): boolean {
      const cells = cellsOf(row);
      if (key === undefined || !table.keys.has(key)) {
        const link = incoming.find(
          (each) => each.values.size > 0 && each.values.has(valueIn(cells, each.columns, each) ?? ""),
        );
        if (!link) return false;
        link.used = true;
        if (key !== undefined) take(table, key);
      }
      for (const link of byValue) offer(link, cells);
      return true;
    }
    const worthReading = byValue.length > 0 || incoming.some(({ values }) => values.size > 0);
    for (const all of worthReading ? [allVersionRows, allSeenRows] : []) {
      for await (const rows of all(table.history)) {
        signal.throwIfAborted();
        for (const { key, row } of rows) look(key, row);
      }
    }
    for (const { id: copyId, pipelineId } of table.copies) {
      for await (const rows of keptRows(db, copyId)) {
        for (const { number, data } of rows) {
          const { key, row } = copiedRow(table, data);
          const keeper = look(key, row) && tables.find(({ pipeline }) => pipeline.id === pipelineId);
          if (keeper) keeper.strays.set(`${copyId} ${number}`, { copyId, number });
        }
      }
    }
  }
  take(root, key);
  while (due.size > 0) {
    const next = only(tables.filter((table) => due.has(table)));
    due.delete(next);
    await search(next);
  }
}

function isOnCycle(link: Link, links: readonly Link[]): boolean {
  const below = new Set([link.child]);
  for (const table of below) for (const { parent, child } of links) if (parent === table) below.add(child);
  return below.has(link.parent);
}

const isStored = ({ child, parent, columns, parentColumns }: Link) =>
  columns.every((name) => named(columnsOf(child), name)) &&
  parentColumns.every((name) => named(columnsOf(parent), name));

function warningsOn(links: readonly Link[]): string[] {
  const names = (some: readonly Link[]) => [...new Set(some.flatMap(({ name }) => name ?? []))].join(", ");
  const cyclic = names(links.filter((link) => link.used && isOnCycle(link, links)));
  const lost = names(links.filter((link) => link.parent.keys.size > 0 && !isStored(link)));
  return [
    cyclic &&
      `Foreign keys that go round in a circle led to more rows, which may be other people's: ${cyclic}. Leave one out with --not-through (notThrough).`,
    lost &&
      `These foreign keys can't be followed, since transformers rename or drop their columns: ${lost}. Erase those rows one by one.`,
  ].filter(Boolean);
}

/**
 * Gives the rows to erase for each table: first the named row's table, and then all the others, parents first.
 * `notThrough` names foreign keys that aren't to be followed.
 */
export async function findRelated(
  db: Db,
  relatives: readonly Relative[],
  row: { pipelineId: number; key: string },
  { notThrough = [], signal }: { notThrough?: readonly string[]; signal: AbortSignal },
): Promise<{ tables: RelatedRows[]; warnings: string[] }> {
  const copies = await cascadeCopies(
    db,
    relatives.map(({ pipeline }) => pipeline.id),
  );
  const opening = relatives.map(async (relative): Promise<Searched> => {
    const history = await openHistory(db, relative.pipeline.id);
    const { columns, key } = layoutAt(history, history.newest.number);
    const own = copies.filter((copy) => isCopyOf(copy, relative));
    return { ...relative, history, key: keyColumnsOf(columns, key), keys: new Set(), copies: own, strays: new Map() };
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
  const ordered = parentsFirst(all.length, places).flatMap((at) => all[at] ?? []);
  const root = only(all.filter(({ pipeline }) => pipeline.id === row.pipelineId));
  await follow(db, ordered, links, [root, row.key], signal);
  await refuseSharedValues(links, signal);
  const tables = [root, ...ordered.filter((table) => table !== root)].map((table) => ({
    pipeline: table.pipeline,
    config: table.config,
    keys: [...table.keys],
    strays: [...table.strays.values()],
    through: links.flatMap(({ child, used, name }) => (child === table && used && name) || []),
  }));
  return { tables, warnings: warningsOn(links) };
}
