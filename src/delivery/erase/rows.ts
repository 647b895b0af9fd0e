// The store has no more than an erased key's HMAC, so its row is found by reading the destination.

import type { PipelineConfig } from "../../config/index.js";
import type { Destination, WriteBatch, WriteShape } from "../../connectors/index.js";
import { erasuresOf, layoutAt, openHistory, type Pipeline, readErasedKeys } from "../../history/index.js";
import { keyParts, type Row } from "../../rows/index.js";
import type { Db } from "../../store/index.js";
import { readDestination } from "../destination-state.js";
import type { Wanted as Known } from "../planner/as-written.js";
import { destinationRows, type SeenRow } from "../planner/destination-rows.js";
import { deliveredKey } from "../reshaping.js";
import { lacksKey, markedBeyondQuery, openTarget, type Target, withSettings } from "../target.js";

export interface ErasedRow {
  hmac: string;
  /** Its key, as the destination spells it. */
  spelling: string;
  deletes: Row[];
  /** In their place: its former key, if it lacks the present one. */
  former?: Row;
}

/** A destination, opened to delete some erased rows. */
export interface Search {
  target: Target;
  /** It adds and widens no column, and needs none that is still held. */
  shape: WriteShape;
  rows(): Iterable<SeenRow[]> | AsyncIterable<SeenRow[]>;
  find(): Promise<ErasedRow[]>;
  /** The destination's witness covers these rows. It leaves marked ones out. */
  witnessed: boolean;
}

/** A row is addressed by what it holds, whatever wrote it. Only a query that hides those columns needs the writer. */
function deletesFor({ writer }: Target, { address, cells }: SeenRow): Row[] {
  if (!writer.keyless && !address().includes(null)) return [address()];
  const batch: WriteBatch = { upserts: [], deletes: [] };
  writer.add(batch, cells, null);
  return batch.deletes;
}

export async function* batchOf(rows: readonly ErasedRow[]): AsyncGenerator<WriteBatch> {
  yield { upserts: [], deletes: rows.flatMap(({ deletes }) => deletes) };
}

export interface Wanted {
  hmacs: ReadonlySet<string>;
  /** The rows were kept until the source dropped them, so they go like any other: marked, or spared by a filter. */
  keep: boolean;
  /** The keys themselves, while they are known. Only they can tell how the destination spells them. */
  keys?: readonly string[];
}

function searchOf(
  target: Target,
  isWanted: (row: SeenRow) => string | undefined,
  signal: AbortSignal,
  known: Known,
): Omit<Search, "witnessed"> {
  const named = [...target.shape.key, ...target.destination.skipColumns].map((name) => name.toLowerCase());
  const columns = target.shape.columns.filter(({ name }) => named.includes(name.toLowerCase()));
  const rows = () => (target.exists ? destinationRows(target, signal, known) : []);
  const lacks = lacksKey(target);
  async function find(): Promise<ErasedRow[]> {
    const found: ErasedRow[] = [];
    for await (const batch of rows()) {
      for (const row of batch) {
        const hmac = isWanted(row);
        if (!hmac) continue;
        const address = lacks(row.cells)
          ? { deletes: [], former: keyParts(row.key) }
          : { deletes: deletesFor(target, row) };
        found.push({ hmac, spelling: await row.spelling(), ...address });
      }
    }
    return found;
  }
  return { target, shape: { columns, key: target.shape.key, keyless: target.shape.keyless, owned: false }, rows, find };
}

/** The views of the destination that together have the rows of some erased keys. No two have the same row. */
export async function openSearches(
  db: Db,
  pipeline: Pipeline,
  config: PipelineConfig,
  { hmacs, keep, keys: erasing }: Wanted,
  signal: AbortSignal,
): Promise<Search[]> {
  const history = await openHistory(db, pipeline.id);
  const state = await readDestination(db, pipeline.id);
  // Until a new key is delivered, rows are found by the former one.
  const snapshot = deliveredKey(layoutAt(history, history.newest.number), state)
    ? state.deliveredSnapshot
    : history.newest.number;
  const open = (changed: PipelineConfig) => openTarget(changed, state, layoutAt(history, snapshot), signal);
  const target = await open(config);
  // A preview looks for a key that isn't erased yet.
  const erased = { ...(await readErasedKeys(db, pipeline)), hmacs: new Set(hmacs) };
  const isWanted = ({ key, otherKeys, marked, cells }: SeenRow) => {
    const hmac = erasuresOf(erased, key, otherKeys()).find((each) => hmacs.has(each));
    return hmac && !marked && !(keep && target.writer.spares(cells)) ? hmac : undefined;
  };
  const known = { history, snapshot, erasing };
  const search = (each: Target) => searchOf(each, isWanted, signal, known);
  const { marked, read } = target.destination;
  if (keep || !marked) return [{ ...search(target), witnessed: true }];
  // Live and marked rows are read apart, and both are deleted as if the pipeline didn't mark.
  async function hard(settings: object, reading: Destination["read"]) {
    const other = await open(withSettings(config, { ...settings, soft_delete: false }));
    return search({ ...other, destination: { ...other.destination, read: reading } });
  }
  const beyond = await markedBeyondQuery(target, signal);
  const ofMarked = beyond ? hard({ query: undefined }, beyond.read) : hard({}, marked.read);
  return [
    { ...(await ofMarked), witnessed: false },
    { ...(await hard({}, read)), witnessed: true },
  ];
}
