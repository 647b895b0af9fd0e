import { within } from "../../base/index.js";
import type { PipelineConfig } from "../../config/index.js";
import { type DiffDocument, openDiffDestination } from "../../connectors/index.js";
import {
  concealed,
  errorNote,
  type History,
  inNamesOf,
  type Layout,
  layoutAt,
  openHistory,
} from "../../history/index.js";
import {
  type Change,
  type Column,
  eraOf,
  keyToJson,
  namesOf,
  rowConverter,
  rowToJson,
  type TypedRow,
  typedRowConverter,
} from "../../rows/index.js";
import { type Db, type Lease, record } from "../../store/index.js";
import { compileTransform } from "../../transformers/index.js";
import { deliveryEvent } from "../events.js";
import { groupsOfDelivery } from "../plans/groups.js";
import { documentChanges, pendingDocuments, type StoredDocument } from "./stored.js";

export const DOCUMENT_VERSION = "1.0.0";

export type DocumentLists = Pick<DiffDocument, "updates" | "inserts" | "deletes">;

type Renderer = (changes: readonly Change[]) => DocumentLists;

/**
 * Turns changes into a document's lists, through the diff transformers. A pipeline that isn't configured has none.
 * The transformers also see the `absent` columns, as NULL, and only what they make of those is shown.
 */
export async function changeRenderer(
  config: PipelineConfig | undefined,
  layout: Layout,
  absent: readonly Column[] = [],
): Promise<Renderer> {
  const columns = [...layout.columns, ...absent];
  const compile = () =>
    compileTransform(config?.transformers.diff ?? [], columns).catch((error: unknown) => {
      throw within("diff.transformers", error);
    });
  // Each list is a table of its own to a transformer that remembers rows.
  const [olds, news, added, deleted] = await Promise.all([compile(), compile(), compile(), compile()]);
  const convert = typedRowConverter(columns);
  const visible = olds.traced.filter(({ origin, intact }) => !(intact && absent.some(({ name }) => name === origin)));
  const pick = rowConverter(olds.columns, visible);
  const shown = (transform: typeof olds, row: TypedRow | null) =>
    row ? transform.apply([convert(row)]).map((cells) => rowToJson(visible, pick(cells))) : [];
  const shownNames = (key: readonly string[]) =>
    olds.traced.filter(({ name, origin }) => key.includes(origin ?? name)).map(({ name }) => name);
  const keyNames = shownNames(layout.key);
  const keysOnly = config?.diff.deletes !== "rows" && keyNames.length > 0;
  return (changes) => {
    const lists: DocumentLists = { updates: [], inserts: [], deletes: [] };
    for (const { kind, key, keyColumns, before, after } of changes) {
      if (kind === "ADD") lists.inserts.push(...shown(added, after));
      else if (kind === "UPDATE") {
        const [oldRows, newRows] = [shown(olds, before), shown(news, after)];
        // A filter may pass only one side. The update is still listed, with nothing on the other.
        for (let at = 0; at < Math.max(oldRows.length, newRows.length); at++) {
          lists.updates.push({ old: oldRows[at] ?? {}, new: newRows[at] ?? {} });
        }
      } else {
        // A row that went as the key changed may have only its former one.
        const isFormer = layout.otherKeys !== undefined && eraOf(key) !== layout.era;
        const names = isFormer ? [...shownNames(namesOf(keyColumns)), ...keyNames] : keyNames;
        const gone = Object.entries(isFormer ? keyToJson(keyColumns, key) : {}).filter(
          ([name]) => !namesOf(columns).includes(name),
        );
        for (const row of shown(deleted, before)) {
          const members = keysOnly ? names.map((name) => [name, row[name] ?? null]) : Object.entries(row);
          lists.deletes.push(Object.fromEntries([...gone, ...members]));
        }
      }
    }
    return lists;
  };
}

/** Today's transformers may name a column that came, or got its name, after a snapshot, such as one that is restored. */
async function rendererFor(
  config: PipelineConfig | undefined,
  history: History,
  stored: StoredDocument,
): Promise<Renderer> {
  const newest = layoutAt(history, history.newest.number);
  const mayHaveOwn = stored.snapshot === 0 || newest.columns.some(({ renamed }) => renamed);
  const [restoring] = mayHaveOwn ? await groupsOfDelivery(history.db, stored.deliveryId) : [];
  const layout = restoring?.layout ?? layoutAt(history, stored.snapshot || history.newest.number);
  return changeRenderer(config, layout).catch(() => {
    const renamed = inNamesOf(layout, newest);
    const known = new Set(namesOf(renamed.columns));
    return changeRenderer(
      config,
      renamed,
      newest.columns.filter(({ name }) => !known.has(name)),
    );
  });
}

/** A stored document's contents, as the log has them now: without rows that were erased or pruned since. */
export async function renderDocument(
  db: Db,
  pipeline: { name: string; config: PipelineConfig | undefined },
  stored: StoredDocument,
): Promise<DiffDocument> {
  const history = await openHistory(db, stored.pipelineId);
  const render = await rendererFor(pipeline.config, history, stored);
  const batches: DocumentLists[] = [];
  for await (const changes of documentChanges(history, stored)) batches.push(render(changes));
  const updates = batches.flatMap((lists) => lists.updates);
  const inserts = batches.flatMap((lists) => lists.inserts);
  const deletes = batches.flatMap((lists) => lists.deletes);
  const stats = { updates: updates.length, inserts: inserts.length, deletes: deletes.length };
  return {
    name: pipeline.name,
    date: stored.date,
    uuid: stored.uuid,
    version: DOCUMENT_VERSION,
    updates,
    inserts,
    deletes,
    stats,
  };
}

/**
 * Writes the documents that the diff destination lacks, oldest first. If it refuses one, the rest wait for the next
 * time, and `runId` is told why. Returns whether all are written.
 */
export async function writeDocuments(
  lease: Lease,
  config: PipelineConfig,
  { runId, print = console.log }: { runId?: string; print?(line: string): void },
): Promise<boolean> {
  const { db, pipelineId, signal } = lease;
  const endpoint = config.diff.destination;
  const pending = await pendingDocuments(db, pipelineId);
  for (const stored of pending) {
    try {
      if (endpoint) {
        const document = await renderDocument(db, { name: config.name, config }, stored);
        await openDiffDestination(endpoint).write(document, { signal, print });
      }
    } catch (error) {
      signal.throwIfAborted();
      if (runId === undefined) return false;
      const data = { document: pending.at(-1)?.uuid ?? stored.uuid };
      const note = await errorNote(db, pipelineId, (await concealed(db, config, error)).message);
      await record(lease, [deliveryEvent("DiffDeferred", { pipelineId, runId, note }, data)]);
      return false;
    }
    const about = { pipelineId, runId: stored.runId };
    await record(lease, [deliveryEvent(endpoint ? "DiffWritten" : "DiffSkipped", about, { document: stored.uuid })]);
  }
  return true;
}
