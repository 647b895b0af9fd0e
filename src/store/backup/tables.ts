import type { Db } from "../sql.js";
import { only } from "../store.js";

/** One of the store's tables, as the catalog has it: a backup's format may not be the present one. */
export interface StoreTable {
  name: string;
  columns: { name: string; type: string; identity: boolean }[];
  /** The tables that its foreign keys refer to. */
  parents: string[];
}

export function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export const qualified = (table: Pick<StoreTable, "name">) => `rowtrail.${identifier(table.name)}`;

/** Every table but the list of migrations, each after those that it refers to. */
export async function listTables(db: Db): Promise<StoreTable[]> {
  const tables = await db<StoreTable[]>`
    select relname as name,
      (select json_agg(json_build_object('name', attname, 'type', atttypid::regtype, 'identity', attidentity <> '') order by attnum)
        from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = '') as columns,
      (select coalesce(json_agg(p.relname), '[]') from pg_constraint k join pg_class p on p.oid = k.confrelid
        where k.conrelid = c.oid and p.oid <> c.oid) as parents
    from pg_class c where relnamespace = 'rowtrail'::regnamespace and relkind = 'r' and relname <> 'migrations' order by relname`;
  const ordered = new Set<StoreTable>();
  const add = (table: StoreTable) => {
    for (const parent of tables) if (table.parents.includes(parent.name)) add(parent);
    ordered.add(table);
  };
  for (const table of tables) add(table);
  return [...ordered];
}

/** How much a backup holds. */
export interface Contents {
  pipelines: number;
  events: number;
  snapshots: number;
  versions: number;
}

export function contentsOf(rowsByTable: ReadonlyMap<string, number>): Contents {
  const rows = (table: string) => rowsByTable.get(table) ?? 0;
  return {
    pipelines: rows("pipelines"),
    events: rows("events"),
    snapshots: rows("snapshots"),
    versions: rows("row_versions"),
  };
}

export async function storedFormat(db: Db): Promise<number> {
  return only(await db<{ count: number }[]>`select count(*) from rowtrail.migrations`).count;
}
