// Which rows of a group have ever referred to one row, at any depth. It follows the source's foreign keys from parent
// to child, and has the store search a table once for each time that more of its parents' rows were found.

import { keysOfRows, versionRowsLike, versionRowsOf } from "../../history/index.js";
import { keyParts, type TypedRow } from "../../rows/index.js";
import { only } from "../../store/index.js";
import { hasChangedKey, isByKey, type Link, type Searched, valueAt, wantedAt } from "./links.js";

/** Takes a row in if it refers to one that was found. Tells whether it is related. */
export type Look = (key: string | undefined, row: TypedRow) => boolean;

export interface Following {
  signal?: AbortSignal;
  /** Shows `look` a table's rows that aren't versions of the source. */
  elsewhere?(table: Searched, look: Look): Promise<void>;
  /** Is told of each key that is found, and may throw. */
  onFound?(): void;
}

/** Fills in each table's `keys`, and each link's `values` and `used`. `tables` has parents first. */
export async function follow(
  { tables, links }: { tables: readonly Searched[]; links: readonly Link[] },
  root: { pipelineId: number; key: string },
  { signal, elsewhere, onFound }: Following,
): Promise<void> {
  const due = new Set<Searched>();
  const from = (table: Searched) => links.filter(({ parent }) => parent === table);
  const byKey = new Map(tables.map((table) => [table, from(table).filter(isByKey)]));
  const byValue = new Map(tables.map((table) => [table, from(table).filter((link) => !isByKey(link))]));
  const unsearched = new Map(links.map((link): [Link, string[]] => [link, []]));
  const unread = new Map(tables.map((table): [Searched, string[]] => [table, []]));

  function offer(link: Link, row: TypedRow): void {
    const value = valueAt(link, "parent", row);
    if (value === undefined || link.values.has(value)) return;
    link.values.add(value);
    unsearched.get(link)?.push(value);
    due.add(link.child);
  }

  function take(table: Searched, key: string): void {
    table.keys.add(key);
    onFound?.();
    for (const link of byKey.get(table) ?? []) offer(link, { columns: table.key, cells: keyParts(key) });
    if (byValue.get(table)?.length === 0 && !hasChangedKey(table)) return;
    unread.get(table)?.push(key);
    due.add(table);
  }

  /** A row that was found may have had other keys, and other values in its other versions. */
  async function readFound(table: Searched): Promise<void> {
    const chains = await keysOfRows(table.history, unread.get(table)?.splice(0) ?? []);
    const keys = [...new Set([...chains.values()].flat())];
    for (const key of keys) table.keys.add(key);
    const outgoing = byValue.get(table) ?? [];
    for await (const rows of versionRowsOf(table.history, outgoing.length > 0 ? keys : [])) {
      signal?.throwIfAborted();
      for (const { row } of rows) for (const link of outgoing) offer(link, row);
    }
  }

  async function search(table: Searched): Promise<void> {
    const incoming = links.filter(({ child }) => child === table);
    const outgoing = byValue.get(table) ?? [];
    const look: Look = (key, row) => {
      if (key === undefined || !table.keys.has(key)) {
        const link = incoming.find(
          (each) => each.values.size > 0 && each.values.has(valueAt(each, "child", row) ?? ""),
        );
        if (!link) return false;
        link.used = true;
        if (key !== undefined) take(table, key);
      }
      for (const link of outgoing) offer(link, row);
      return true;
    };
    await readFound(table);
    const wanted = incoming.map((link) => wantedAt(link, "child", unsearched.get(link)?.splice(0) ?? []));
    for await (const rows of versionRowsLike(table.history, wanted)) {
      signal?.throwIfAborted();
      for (const { key, row } of rows) look(key, row);
    }
    await elsewhere?.(table, look);
  }

  const start = only(tables.filter(({ pipeline }) => pipeline.id === root.pipelineId));
  take(start, root.key);
  due.add(start);
  while (due.size > 0) {
    const next = only(tables.filter((table) => due.has(table)));
    due.delete(next);
    await search(next);
  }
}
