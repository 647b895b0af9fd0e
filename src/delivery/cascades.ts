// A delivery changes only what its plan showed, or what a person approved beyond that. Whatever else goes is copied.

import { RowtrailError } from "../base/index.js";
import { type Cascade, cascadesOf, named, type Write } from "../connectors/index.js";
import { cascadeHold, coveredBy, type SideEffect } from "../gate/index.js";
import {
  type ErasedKeys,
  type History,
  isErased,
  layoutAt,
  ownKey,
  readErasedKeys,
  readPipeline,
} from "../history/index.js";
import { type JsonObject, keyFromInput, stringifyJson } from "../rows/index.js";
import { explainStoreError, type Lease } from "../store/index.js";
import { type CopyWriter, startCopy } from "./copies/write.js";
import { decisionsById } from "./decisions.js";
import type { Delivery } from "./deliveries.js";
import type { PlanGroup } from "./plans/groups.js";
import type { Target } from "./target.js";
import { writeBatches } from "./write-batches.js";

const unintended = (cascades: readonly Cascade[]): SideEffect[] =>
  cascades.filter(({ intended }) => !intended).map(({ table, action, rows }) => ({ table, action, rows }));

/** For each table, what delivering these groups of draft plans would do to rows that the plans don't show. */
export async function foreseeCascades(
  tables: readonly { history: History; target: Target; groups: readonly PlanGroup[] }[],
  signal: AbortSignal,
): Promise<SideEffect[][]> {
  // A table may lack the columns of a new key. Its delivery counts the cascades, and holds them then.
  const existing = tables.filter(({ target }) => target.exists && target.destination.cascades && !target.rekeying);
  const [first] = existing;
  if (!first || !existing.some(({ groups }) => groups.some(({ kind, count }) => kind !== "ADD" && count > 0)))
    return tables.map(() => []);
  const batchesOf = ({ history, target, groups }: typeof first) =>
    writeBatches(history, target, groups, { unreplaced: true });
  const { destination, shape } = first.target;
  const found = shape.mirror
    ? await cascadesOf(
        existing.map((each) => ({
          ...each.target,
          batches: each.groups.some(({ count }) => count > 0) ? batchesOf(each) : undefined,
        })),
        signal,
      )
    : [(await destination.cascades?.(shape, batchesOf(first), signal)) ?? []];
  return tables.map((table) => unintended(found[existing.indexOf(table)] ?? []));
}

/** A delivery met more cascades than anyone approved, and wrote nothing. */
export class CascadesRefused extends RowtrailError {
  readonly #pipelineId: number;
  readonly #cascades: SideEffect[];

  constructor(pipelineId: number, cascades: SideEffect[]) {
    super("CASCADES", `${cascades.map((each) => cascadeHold(each).reason).join(". ")}. Sync again, and review that.`);
    this.#pipelineId = pipelineId;
    this.#cascades = cascades;
  }

  /** Why a table of the delivery is held again. */
  holdFor(pipelineId: number): { cascades: SideEffect[] } | { reason: string } {
    return pipelineId === this.#pipelineId
      ? { cascades: this.#cascades }
      : { reason: "Another table's cascades stopped the group's delivery" };
  }
}

/** Gives the keys that a row of the destination's own table has in each era, the present first. An erasure goes by them. */
function copiedKeysReader(history: History, { layout: written, writer }: Target): (row: JsonObject) => string[] {
  const layout = written.firstSnapshot === 0 ? layoutAt(history, history.newest.number) : written;
  const keys = [ownKey(layout), ...(layout.otherKeys ?? [])];
  return (row) => {
    const cells = Object.entries(row).map(([name, cell]) => ({ name, cell }));
    const cellFor = (name: string) => named(cells, writer.writtenName(name) ?? name)?.cell ?? null;
    return keys.flatMap(({ columns, era }) => {
      try {
        return keyFromInput(columns, Object.fromEntries(columns.map(({ name }) => [name, cellFor(name)])), era);
      } catch {
        // It lacks that key, or isn't one of the pipeline's rows.
        return [];
      }
    });
  };
}

export function cascadeHandlers(
  lease: Lease,
  history: History,
  target: Target,
  delivery: Delivery | undefined,
  groups: readonly PlanGroup[],
): Pick<Write, "allowCascades" | "keepCascaded"> {
  const copies = new Map<string, CopyWriter>();
  const keysOf = copiedKeysReader(history, target);
  let erasedKeys: ErasedKeys | undefined;
  async function allow(cascades: Cascade[]): Promise<void> {
    const ids = groups.flatMap(({ byPerson, decisionId }) => (byPerson && decisionId) || []);
    const approved = (await decisionsById(lease.db, ids)).flatMap(({ data }) => data.cascades ?? []);
    const unguarded = target.config.gate.mode === "off" && !groups.some(({ restore }) => restore);
    if (!unguarded && !coveredBy(approved, unintended(cascades)))
      throw new CascadesRefused(lease.pipelineId, unintended(cascades));
  }
  async function keep(
    { table, action, own }: Pick<Cascade, "table" | "own" | "action">,
    rows: JsonObject[],
  ): Promise<void> {
    const name = `${action} ${table}`;
    const copy =
      copies.get(name) ??
      (await startCopy(lease, {
        cause: action === "deleted" ? "DELETED" : "CHANGED",
        place: table,
        destination: target.destination.identity,
        layout: null,
        deliveryId: delivery?.id ?? null,
      }));
    copies.set(name, copy);
    erasedKeys ??= await readErasedKeys(lease.db, await readPipeline(lease.db, lease.pipelineId));
    const erased = erasedKeys;
    const kept = rows.flatMap((row) => {
      const [key = null, ...others] = own ? keysOf(row) : [];
      return key !== null && isErased(erased, key, others) ? [] : { key, data: stringifyJson(row) };
    });
    await copy.add(kept);
  }
  // The connector would take a failure of the store for one of its own.
  const explained = (error: unknown) => Promise.reject(explainStoreError(error));
  return {
    allowCascades: (cascades) => allow(cascades).catch(explained),
    keepCascaded: (cascade, rows) => keep(cascade, rows).catch(explained),
  };
}
