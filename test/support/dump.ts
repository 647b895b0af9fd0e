import { listTables } from "../../src/store/index.js";

/** Saves all that the store has of one pipeline. The function that it gives puts that back, as pg_restore would. */
export async function dumpPipeline({ sql }, id) {
  const isOwned = ({ name, columns }) => name === "pipelines" || columns.some((each) => each.name === "pipeline_id");
  const tables = (await listTables(sql)).filter(isOwned).map(({ name }) => ({
    name: `rowtrail.${name}`,
    ours: `${name === "pipelines" ? "id" : "pipeline_id"} = ${id}`,
  }));
  const selects = tables.map(
    ({ name, ours }) => `(select coalesce(array_agg(t), '{}')::text from ${name} t where ${ours})`,
  );
  const [saved] = await sql.unsafe(`select ${selects.join(", ")}`).values();
  const statements = tables.map(
    ({ name, ours }, at) =>
      `delete from ${name} where ${ours}; insert into ${name} select * from unnest($dump$${saved[at]}$dump$::${name}[])`,
  );
  return () => sql.begin((tx) => tx.unsafe(`set local session_replication_role = replica; ${statements.join("; ")}`));
}
