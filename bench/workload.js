// The table that every scenario syncs: 10 mixed columns, about 130 bytes a row as CSV.

export const COLUMNS = ["id", "name", "email", "city", "street", "note", "balance", "score", "active", "updated_at"];

/** The rows for a query that gives `id`. */
const rowsFor = (ids) => `
  select id, 'Customer ' || id, 'user' || id || '@example.com',
    (array['Stockholm', 'Lisbon', 'Nairobi', 'Osaka', 'Lima', 'Toronto'])[1 + id / 2 % 6],
    id % 997 || ' Elm St', left(md5(id::text), 25), (id % 999983 / 100.0)::numeric(12, 2), id % 1009 / 8.0,
    id % 3 = 0, timestamptz '2026-01-01 00:00Z' + id * interval '1 second'
  from (${ids}) ids`;

export const tableLike = (name) => `
  create table ${name} (id bigint primary key, name text, email text, city text, street text, note text,
    balance numeric(12, 2), score double precision, active boolean, updated_at timestamptz)`;

/** Ids start even, so that added rows can fall between them. */
export const fillTable = (name, rows) =>
  `insert into ${name} ${rowsFor(`select 2 * n::bigint as id from generate_series(1, ${rows}) n`)}`;

export async function createTable(sql, name, rows) {
  await sql.unsafe(`drop table if exists ${name}; ${tableLike(name)}`);
  await sql.unsafe(fillTable(name, rows));
  await settle(sql, name);
}

/** Leaves the server nothing to do in the background of the next measurement. */
export async function settle(sql, name) {
  await sql.unsafe(`vacuum analyze ${name}`);
  await sql`checkpoint`;
}

/** Updates 0.6% of `rows`, adds 0.2% and deletes 0.2%, all scattered. Returns the counts that a sync must find. */
export async function churn(sql, name, rows, round) {
  const [updates, others] = [Math.round(rows * 0.006), Math.round(rows * 0.002)];
  const scattered = (salt) => `order by hashint8extended(id, ${round * 2 + salt})`;
  await sql.begin((tx) =>
    tx.unsafe(`
      create temp table fresh on commit drop as
        select id from (select id + 1 as id from ${name} where id % 2 = 0 ${scattered(1)} limit ${others * 2}) odd
        where not exists (select from ${name} t where t.id = odd.id) limit ${others};
      create temp table picked on commit drop as
        select id, row_number() over () as n from (select id from ${name} ${scattered(0)} limit ${updates + others}) p;
      update ${name} set balance = balance + 1.25, updated_at = updated_at + interval '1 day'
        where id in (select id from picked where n <= ${updates});
      delete from ${name} where id in (select id from picked where n > ${updates});
      insert into ${name} ${rowsFor("select id from fresh")}`),
  );
  await settle(sql, name);
  return { inserts: others, updates, deletes: others };
}
