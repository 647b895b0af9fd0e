import { type Db, only, unmerged } from "../store/index.js";

/** Version ids have no gaps, so evenly spaced ones are a fair sample, and the cost doesn't grow with the history. */
const SAMPLED_VERSIONS = 5_000;
/** Headers, fixed columns and index entries. The key counts twice, since an index repeats it. */
const VERSION_OVERHEAD = 170;
const PLAN_ENTRY_BYTES = 170;

/** About how many bytes a pipeline's row versions, chunks and plans take in the store. */
export async function storageBytes(db: Db, pipelineId: number): Promise<number> {
  const { bytes } = only(
    await db<{ bytes: number }[]>`
      select (
        p.sealed_version * (
          select coalesce(avg(v.bytes), 0)
          from generate_series(1, p.sealed_version, p.sealed_version / ${SAMPLED_VERSIONS}::int8 + 1) as sampled(id), lateral (
            select coalesce(pg_column_size(data), 0) + 2 * coalesce(pg_column_size(key), 0) + ${VERSION_OVERHEAD}::int as bytes
            from rowtrail.row_versions v where pipeline_id = p.id and v.id = sampled.id ${unmerged(db, "sampledVersions")}) v)
        + (select coalesce(sum(pg_column_size(version_ids)), 0) from rowtrail.manifests where pipeline_id = p.id)
        + (select coalesce(sum(count), 0) * ${PLAN_ENTRY_BYTES}::int from rowtrail.plan_groups where pipeline_id = p.id)
      )::int8 as bytes
      from (select pipeline_id as id, sealed_version from rowtrail.sources where pipeline_id = ${pipelineId}) p`,
  );
  return bytes;
}
