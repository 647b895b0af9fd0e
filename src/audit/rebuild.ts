import { RowtrailError } from "../base/index.js";
import { forgetDestination } from "../delivery/index.js";
import {
  type Effect,
  emptyProjection,
  lockLog,
  lockStore,
  type Projection,
  type Store,
  stateAfter,
  type Transaction,
  type Values,
  writeEffects,
} from "../store/index.js";
import { PROJECTIONS } from "./events.js";
import { createReplay } from "./replay.js";
import { chainedEvents } from "./verify/chain.js";
import { Finding } from "./verify/finding.js";
import { problemOf } from "./verify/verify.js";

const EFFECTS_AT_A_TIME = 2_000;
const ROWS_IN_MEMORY = 50_000;

type RowEffect = Exclude<Effect, { action: "update" }>;

/**
 * Writes each row once for many events. Each run of a long hold touches all its groups, and Postgres gets slower with
 * every version that one transaction gives a row.
 */
function createRowWriter(tx: Transaction, pipelineId: number) {
  const rows = new Map<string, RowEffect>();
  async function flush(): Promise<void> {
    const effects = [...rows.values()].map((effect) => [pipelineId, effect] as const);
    rows.clear();
    while (effects.length > 0) await writeEffects(tx, effects.splice(0, EFFECTS_AT_A_TIME));
  }
  async function write(effect: RowEffect): Promise<void> {
    const { projection, action, key, values } = effect;
    const name = `${projection.table} ${Buffer.isBuffer(key) ? key.toString("hex") : key}`;
    if (rows.size >= ROWS_IN_MEMORY || (action === "add" && rows.has(name))) await flush();
    const earlier = rows.get(name);
    rows.set(name, earlier && action === "set" ? { ...earlier, values: { ...earlier.values, ...values } } : effect);
  }
  return { write, flush };
}

/** Returns how many events there are. */
async function replayInto(tx: Transaction, pipelineId: number, signal?: AbortSignal): Promise<number> {
  const replay = createReplay();
  // Only a state's last values are written: a former name may be another pipeline's by now.
  const states = new Map<Projection, Values>();
  const rows = createRowWriter(tx, pipelineId);
  let events = 0;
  for await (const event of chainedEvents(tx, pipelineId, { position: 0, hash: "" })) {
    signal?.throwIfAborted();
    events++;
    for (const effect of replay.effectsOf(event)) {
      const { projection } = effect;
      if (projection.initial) states.set(projection, stateAfter(states.get(projection) ?? projection.initial, effect));
      else if (effect.action !== "update") await rows.write(effect);
    }
  }
  replay.requireWhole();
  for (const [projection, values] of states) await rows.write({ projection, action: "set", key: null, values });
  await rows.flush();
  // A run may have delivered by what was wrong.
  await forgetDestination(tx, pipelineId);
  return events;
}

/** Empties every projection and replays the log, in one transaction. Runs wait for it. */
export async function rebuildStore({ sql }: Pick<Store, "sql">, signal?: AbortSignal) {
  return sql.begin(async (tx) => {
    await lockStore(tx, "registering");
    const pipelines = await tx<{ id: number; name: string | null }[]>`
      select id, name from (select distinct pipeline_id as id from rowtrail.events) e left join rowtrail.pipelines using (id)
      order by id`;
    await lockLog(tx, ...pipelines.map(({ id }) => id));
    for (const projection of PROJECTIONS) await emptyProjection(tx, projection);
    let events = 0;
    for (const { id, name } of pipelines) {
      events += await replayInto(tx, id, signal).catch((error: unknown) => {
        if (!(error instanceof Finding)) throw error;
        const { message } = problemOf(error, { name: name ?? `#${id}`, keyColumns: null });
        throw new RowtrailError(
          "NOT_INTACT",
          `${message} Nothing was rebuilt, since the log itself is damaged. Import a backup.`,
        );
      });
    }
    return { pipelines: pipelines.length, events };
  });
}
