import {
  type DocumentPart,
  type History,
  MAX_DOCUMENT_BYTES,
  MAX_DOCUMENT_CHANGES,
  rowEvents,
} from "../../history/index.js";
import { type Change, type ChangeStats, noChanges, totalChanges } from "../../rows/index.js";
import { type Db, only } from "../../store/index.js";
import { plannedChanges } from "../plans/entries.js";
import { groupsOfDelivery, type PlanGroup } from "../plans/groups.js";
import { everyEntry, findImplied } from "../plans/implied.js";
import type { diffDocuments } from "../tables.js";

/** Implied entries have no gaps in their ids, so while rows are small one pass will do. */
async function impliedParts(db: Db, group: PlanGroup): Promise<DocumentPart[] | undefined> {
  const implied = await findImplied(db, group);
  if (implied?.lastId !== group.count) return undefined;
  const { lastId, overhead } = implied;
  const large = await db`
    select from rowtrail.row_versions where pipeline_id = ${group.pipelineId} and id <= ${lastId}
    group by (id - 1) / ${MAX_DOCUMENT_CHANGES} having sum(octet_length(data) + ${overhead}::int) > ${MAX_DOCUMENT_BYTES} limit 1`;
  if (large.length > 0) return undefined;
  return Array.from({ length: Math.ceil(lastId / MAX_DOCUMENT_CHANGES) }, (_, at) => {
    const afterId = at * MAX_DOCUMENT_CHANGES;
    const inserts = Math.min(MAX_DOCUMENT_CHANGES, lastId - afterId);
    return { afterId, lastId: afterId + inserts, stats: { ...noChanges(), inserts } };
  });
}

/** Splits a delivery's entries into documents. */
export async function partsOfPlan(db: Db, groups: readonly PlanGroup[], stats: ChangeStats, splits: boolean) {
  const whole: DocumentPart = { afterId: 0, lastId: Number.MAX_SAFE_INTEGER, stats };
  const [ids, kinds] = [groups.map(({ id }) => id), groups.map(({ kind }) => kind)];
  const pipelineId = groups[0]?.pipelineId ?? 0;
  const implied = splits && groups.length === 1 && (await impliedParts(db, only(groups)));
  if (implied) return implied;
  const parts: DocumentPart[] = [];
  for (let left = splits ? totalChanges(stats) : 0, afterId = 0; left > 0; ) {
    const { lastId, ...counts } = only(
      await db<(ChangeStats & { lastId: number | null })[]>`
        select max(id) as last_id, count(*) filter (where kind = 'ADD') as inserts,
          count(*) filter (where kind = 'UPDATE') as updates, count(*) filter (where kind = 'DELETE') as deletes
        from (select *, sum(bytes) over (order by id rows unbounded preceding) as total from (
          select e.id, g.kind, e.bytes from unnest(${ids}::int8[], ${kinds}::text[]) as g(id, kind), lateral ${everyEntry(
            db,
            pipelineId,
            "id",
            (entries) => db`
            select id, bytes from ${entries} e where group_id = g.id and id > ${afterId} and key is not null
            order by id limit ${MAX_DOCUMENT_CHANGES}`,
          )} e
          order by e.id limit ${MAX_DOCUMENT_CHANGES}) c) c
        where total = bytes or total <= ${MAX_DOCUMENT_BYTES}`,
    );
    if (lastId === null) throw new Error("fewer changes are stored than were counted");
    parts.push({ afterId, lastId, stats: counts });
    afterId = lastId;
    left -= totalChanges(counts);
  }
  return parts.length === 0 ? [whole] : parts;
}

/** A document of changes that arrived. Its contents are rendered from the log when they are asked for. */
export type StoredDocument = typeof diffDocuments.$inferSelect & {
  runId: string;
  snapshot: number;
  date: string;
  /** It holds a snapshot's own diff, not plan entries. */
  ownDiff: boolean;
};

const arrivedDocuments = (db: Db) => db`
  select c.*, d.run_id, d.snapshot, d.date, d.destination is null as own_diff
  from rowtrail.diff_documents c join rowtrail.deliveries d on d.id = c.delivery_id and d.delivered_at is not null`;

export async function documentsOfRuns(db: Db, runIds: readonly string[]): Promise<StoredDocument[]> {
  return db<StoredDocument[]>`${arrivedDocuments(db)} where d.run_id = any(${runIds}::uuid[]) order by d.date, c.part`;
}

/** The documents that the diff destination doesn't have yet, oldest first. */
export async function pendingDocuments(db: Db, pipelineId: number): Promise<StoredDocument[]> {
  return db<
    StoredDocument[]
  >`${arrivedDocuments(db)} where c.pipeline_id = ${pipelineId} and c.pending order by d.date, c.part`;
}

export async function* documentChanges(history: History, document: StoredDocument): AsyncGenerator<Change[]> {
  const range = { afterId: document.afterId, throughId: document.lastId };
  const batches = document.ownDiff
    ? rowEvents(history, range)
    : plannedChanges(history, await groupsOfDelivery(history.db, document.deliveryId), range);
  for await (const batch of batches) yield batch.map(({ change }) => change);
}

/** What a run should say about diff documents that are still to be written. */
export async function documentWarnings(db: Db, runId: string): Promise<string[]> {
  const deferred = await db<{ note: string | null }[]>`
    select note from rowtrail.events
    where run_id = ${runId} and type = 'DiffDeferred'
      and (select pending from rowtrail.diff_documents where uuid = (data ->> 'document')::uuid)
    order by position desc limit 1`;
  return deferred.map(({ note }) =>
    `The diff document isn't written yet, and will be tried again. ${note ?? ""}`.trim(),
  );
}
