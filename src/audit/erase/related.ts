// The rows that an erasure takes along: those that ever referred to one row, in the source or in a destination.

import { quote, RowtrailError, tableNameParts } from "../../base/index.js";
import type { PipelineConfig } from "../../config/index.js";
import { allSeenRows, type Copy, cascadeCopies, keptRows } from "../../delivery/index.js";
import { keyReader, layoutAt, ownKey, versionRowsLike } from "../../history/index.js";
import { type Column, isJsonObject, parseJson, stringifyJson, type TypedRow } from "../../rows/index.js";
import { type Db, only } from "../../store/index.js";
import { follow, type Look } from "../related/follow.js";
import {
  columnsOf,
  type GroupTable,
  isByKey,
  type Link,
  openLinks,
  type Searched,
  shownName,
  valueAt,
  wantedAt,
} from "../related/links.js";
import type { Taken } from "./store.js";

export interface Relative extends GroupTable {
  config: PipelineConfig | undefined;
}

/** The rows found in one table. `keys` has every key that they have had. */
export interface RelatedRows extends Taken {
  config: PipelineConfig | undefined;
  /** The foreign keys that led to them. */
  through: string[];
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

/** A cascade copies rows as JSON objects. Those of one copy have the same members. */
function copyReader(table: Searched): (data: string) => { key: string | undefined; row: TypedRow } {
  const layout = layoutAt(table.history, table.history.newest.number);
  const { columns } = layout;
  const keyOf = keyReader(columns, ownKey(layout));
  let members: Column[] | undefined;
  return (data) => {
    const parsed = parseJson(data);
    const object = isJsonObject(parsed) ? parsed : {};
    const copied = members ?? Object.keys(object).map((name): Column => ({ name, type: "text" }));
    members = copied;
    const cells = columns.map(({ name }) => {
      const member = copied[table.placeIn(copied, name)];
      const value = member ? (object[member.name] ?? null) : null;
      return value === null || typeof value === "string" ? value : stringifyJson(value);
    });
    return { key: keyOf(cells), row: { columns, cells } };
  };
}

/** A value that isn't the key can pass from one row to another, and nothing says whose its children were. */
async function refuseSharedValues(links: readonly Link[], signal: AbortSignal): Promise<void> {
  for (const link of links.filter((each) => each.used && !isByKey(each))) {
    const { name, parent, parentColumns, values } = link;
    const isOthers = ({ key, row }: { key: string; row: TypedRow }) =>
      !parent.keys.has(key) && values.has(valueAt(link, "parent", row) ?? "");
    for await (const rows of versionRowsLike(parent.history, [wantedAt(link, "parent", values)])) {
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

function isOnCycle(link: Link, links: readonly Link[]): boolean {
  const below = new Set([link.child]);
  for (const table of below) for (const { parent, child } of links) if (parent === table) below.add(child);
  return below.has(link.parent);
}

const isStored = ({ child, parent, columns, parentColumns }: Link) =>
  columns.every((name) => child.placeIn(columnsOf(child), name) >= 0) &&
  parentColumns.every((name) => parent.placeIn(columnsOf(parent), name) >= 0);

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
  { notThrough, signal }: { notThrough?: readonly string[]; signal: AbortSignal },
): Promise<{ tables: RelatedRows[]; warnings: string[] }> {
  const copies = await cascadeCopies(
    db,
    relatives.map(({ pipeline }) => pipeline.id),
  );
  const { tables: ordered, links } = await openLinks(db, relatives, notThrough);
  const relativeOf = (table: Searched) => only(relatives.filter(({ pipeline }) => pipeline === table.pipeline));
  /** The copies that cascades left of related rows, under any table. */
  const strays = new Map<string, Taken["strays"][number] & { pipelineId: number }>();

  async function inDestinations(table: Searched, look: Look): Promise<void> {
    const worthReading = links.some(
      (link) => (link.child === table && link.values.size > 0) || (link.parent === table && !isByKey(link)),
    );
    for await (const rows of worthReading ? allSeenRows(table.history) : []) {
      signal.throwIfAborted();
      for (const { key, row } of rows) look(key, row);
    }
    for (const { id: copyId, pipelineId } of copies.filter((copy) => isCopyOf(copy, relativeOf(table)))) {
      const read = copyReader(table);
      for await (const rows of keptRows(db, copyId)) {
        for (const { number, data } of rows) {
          const { key, row } = read(data);
          if (look(key, row)) strays.set(`${copyId} ${number}`, { pipelineId, copyId, number });
        }
      }
    }
  }

  await follow({ tables: ordered, links }, row, { signal, elsewhere: inDestinations });
  await refuseSharedValues(links, signal);
  const root = only(ordered.filter(({ pipeline }) => pipeline.id === row.pipelineId));
  const tables = [root, ...ordered.filter((table) => table !== root)].map((table) => ({
    pipeline: table.pipeline,
    config: relativeOf(table).config,
    keys: [...table.keys],
    strays: [...strays.values()].flatMap(({ pipelineId, ...stray }) =>
      pipelineId === table.pipeline.id ? [stray] : [],
    ),
    through: links.flatMap(({ child, used, name }) => (child === table && used && name) || []),
  }));
  return { tables, warnings: warningsOn(links) };
}
