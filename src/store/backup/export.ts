import { buffer } from "node:stream/consumers";
import { version } from "../../base/index.js";
import { bySize } from "../pages.js";
import type { Transaction } from "../sql.js";
import { only, type Store } from "../store.js";
import { backupError, writeWhole } from "./files.js";
import { type Frame, frameWriter } from "./frames.js";
import {
  type Contents,
  contentsOf,
  identifier,
  listTables,
  qualified,
  type StoreTable,
  storedFormat,
} from "./tables.js";

const CACHES = ["fingerprints", "totals", "live_progress", "new_keys", "read_cursors", "reloads", "zones", "sessions"];
/** Who has a lease means nothing in another store. */
const LEASE_COLUMNS = ["pipeline_id", "token"];
const PAGES_AT_A_TIME = 256;

function sizeExpression({ columns }: StoreTable): string {
  const sizes = columns.map(({ name, type }) => {
    if (type === "text" || type === "bytea") return `coalesce(octet_length(${identifier(name)}), 0)`;
    return type === "json" ? `coalesce(octet_length(${identifier(name)}::text), 0)` : "16";
  });
  return sizes.join(" + ");
}

/** A table by ranges of its pages, cut further where rows are wide: the embedded store holds each answer in memory. */
async function* rowsOf(tx: Transaction, table: StoreTable): AsyncGenerator<Frame> {
  const columns = table.name === "leases" ? LEASE_COLUMNS : table.columns.map(({ name }) => name);
  const { pages } = only(
    await tx<{ pages: number }[]>`
      select pg_relation_size(${qualified(table)}::text::regclass) / current_setting('block_size')::int as pages`,
  );
  for (let page = 0; page < pages; page += PAGES_AT_A_TIME) {
    const rows = await tx.unsafe<{ place: string; bytes: number }[]>(`
      select ctid::text as place, ${sizeExpression(table)} as bytes from ${qualified(table)}
      where ctid >= '(${page},0)' and ctid < '(${page + PAGES_AT_A_TIME},0)' order by ctid`);
    for (const group of bySize(rows, ({ bytes }) => bytes)) {
      const copy = tx.unsafe(`
        copy (select ${columns.map(identifier).join(", ")} from ${qualified(table)}
          where ctid >= '${group[0]?.place}' and ctid <= '${group.at(-1)?.place}') to stdout`);
      const body = await buffer(await copy.readable());
      yield { head: { type: "rows", table: table.name, columns, count: group.length }, body };
    }
  }
}

async function* sequencesOf(tx: Transaction, table: StoreTable): AsyncGenerator<Frame> {
  for (const { name } of table.columns.filter(({ identity }) => identity)) {
    const { sequence } = only(
      await tx<{ sequence: string }[]>`select pg_get_serial_sequence(${qualified(table)}, ${name}) as sequence`,
    );
    // Until it is next used, a sequence that an import has set counts as never called.
    const { last } = only(
      await tx.unsafe<{ last: number }[]>(`select last_value - (not is_called)::int as last from ${sequence}`),
    );
    if (last > 0) yield { head: { type: "sequence", table: table.name, column: name, last } };
  }
}

async function* framesOf(tx: Transaction): AsyncGenerator<Frame> {
  await tx`
    select set_config('DateStyle', 'ISO', true), set_config('TimeZone', 'UTC', true),
      set_config('bytea_output', 'hex', true), set_config('idle_in_transaction_session_timeout', '5min', true)`;
  const tables = (await listTables(tx)).filter(({ name }) => !CACHES.includes(name));
  // Rows keep their places while nobody can rewrite their table. Syncs don't wait for this lock.
  await tx.unsafe(`lock table ${tables.map(qualified).join(", ")} in access share mode`);
  const format = await storedFormat(tx);
  yield { head: { type: "start", format, rowtrail: version, createdAt: new Date().toISOString() } };
  for (const table of tables) {
    yield* rowsOf(tx, table);
    yield* sequencesOf(tx, table);
  }
  yield { head: { type: "end" } };
}

/** Writes the whole log, as it is at one moment, to a file. On the embedded store, everyone else waits meanwhile. */
export async function exportStore({ sql }: Pick<Store, "sql">, path: string, signal?: AbortSignal): Promise<Contents> {
  const rows = new Map<string, number>();
  await writeWhole(path, async (file) => {
    const write = await frameWriter(file);
    await sql.begin("isolation level repeatable read read only", async (tx) => {
      for await (const frame of framesOf(tx)) {
        signal?.throwIfAborted();
        await write(frame);
        const { head } = frame;
        if (head.type === "rows") rows.set(head.table, (rows.get(head.table) ?? 0) + head.count);
      }
    });
  }).catch((error: unknown) => Promise.reject(backupError(path, error)));
  return contentsOf(rows);
}
