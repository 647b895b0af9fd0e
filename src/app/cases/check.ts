// Whether pipelines could run. Nothing is created, not even a store, and a fault is part of the answer.
import { sep } from "node:path";
import * as z from "zod";
import { quote, redact } from "../../base/index.js";
import {
  type GroupConfig,
  isGroup,
  type PipelineConfig,
  refuseMissing,
  runnables,
  runnerOf,
} from "../../config/index.js";
import { concealed, listPipelines } from "../../history/index.js";
import {
  type Checked,
  checkGroup,
  checkLog,
  checkPipeline,
  listSlots,
  pipelineError,
  unusedSlot,
} from "../../runs/index.js";
import type { Store } from "../../store/index.js";
import { may, sees } from "../access.js";
import { runnerNamed } from "../names.js";
import { flag, text, texts } from "./inputs.js";
import { nameAndKind, runnablesNamed } from "./sync.js";
import { defineCase, type StorelessCall } from "./use-case.js";

const RULES = { needs: "OPERATE", kind: "wait" } as const;

function defineCheck<Schema extends z.ZodType, Answer>(
  name: string,
  input: Schema,
  answer: (call: StorelessCall, input: z.output<Schema>, store: Promise<Store | undefined>) => Promise<Answer>,
) {
  const served = defineCase({ ...RULES, name, input }, (call, given) =>
    answer(call, given, Promise.resolve(call.store)),
  );
  return { ...served, withAnyStore: answer };
}

/** Only the side that has the configuration knows its secrets, so nothing leaves it unredacted. */
function shown({ viewer, config }: Omit<StorelessCall, "watching">, words: string): string {
  const unseen = runnables(config).filter((each) => !sees(viewer, each));
  const own = unseen.reduce((rest, { name }) => rest.replaceAll(quote(name), "(not yours to see)"), redact(words));
  return may(viewer, "ADMINISTER") || config.directory === sep ? own : own.replaceAll(config.directory + sep, "");
}

async function faultOf(call: StorelessCall, store: Store | undefined, config: PipelineConfig, thrown: unknown) {
  const { code, message } = pipelineError(config, await concealed(store?.sql, config, thrown));
  return { code, message: shown(call, message) };
}

function factsOf(call: StorelessCall, config: PipelineConfig, { source, destinationExists, warnings }: Checked) {
  const place = source && (may(call.viewer, "ADMINISTER") ? redact(source.place) : config.source.name);
  return {
    place,
    key: source?.layout.key ?? null,
    columns: source?.layout.columns.map(({ name, type }) => ({ name, type })) ?? null,
    destinationExists: destinationExists ?? null,
    warnings: warnings.map((warning) => shown(call, warning)),
  };
}

export type CheckedFacts = ReturnType<typeof factsOf>;

async function ofPipeline(call: StorelessCall, store: Store | undefined, config: PipelineConfig, signal: AbortSignal) {
  const checked = await checkPipeline(store?.sql, config, call.config.pipelines, signal);
  const { slot, warnings } = await checkLog(store, config, signal);
  return { facts: factsOf(call, config, { ...checked, warnings: [...checked.warnings, ...warnings] }), slot };
}

async function ofGroup(call: StorelessCall, store: Store | undefined, group: GroupConfig, signal: AbortSignal) {
  const found = await checkGroup(store?.sql, group, signal);
  const { slot, warnings } = await checkLog(store, group, signal);
  const tables = found.tables.map(async ({ config, parents, checked, error }) => ({
    pipeline: config.name,
    parents,
    facts: checked && factsOf(call, config, checked),
    fault: checked ? undefined : await faultOf(call, store, config, error),
  }));
  const said = [...found.warnings, ...warnings].map((warning) => shown(call, warning));
  return { tables: await Promise.all(tables), warnings: said, slot };
}

const naming = z.object({ pipelines: texts, offline: flag });

function checkable(call: Pick<StorelessCall, "viewer" | "config">, { pipelines, offline }: z.output<typeof naming>) {
  const all = runnablesNamed(call, pipelines);
  const missing = all
    .flatMap((each) => each.missing ?? [])
    .map(({ name, message }) => ({ name, message: shown(call, message) }));
  if (offline && missing.length > 0) refuseMissing({ missing });
  return { path: may(call.viewer, "ADMINISTER") ? call.config.path : undefined, runnables: all.map(nameAndKind) };
}

/** What there is to check. With `offline` that is the whole check, so a missing secret is refused. */
export const askCheckable = {
  ...defineCase({ ...RULES, name: "checkable", input: naming }, async (call, input) => checkable(call, input)),
  withoutStore: checkable,
};

export const checkRunnable = defineCheck("check", z.object({ pipeline: text }), async (call, input, opening) => {
  const config = runnerNamed(call, input.pipeline);
  // Sources and destinations are worth checking while the store is away, too.
  const store = await opening.catch(() => undefined);
  const signal = call.watching.signal ?? new AbortController().signal;
  try {
    return await (isGroup(config) ? ofGroup(call, store, config, signal) : ofPipeline(call, store, config, signal));
  } catch (error) {
    signal.throwIfAborted();
    return { fault: await faultOf(call, store, config, error) };
  }
});

/** Fails if the store is away, and warns of the slots of pipelines that have left the configuration. */
export const checkStore = defineCheck("check-store", z.object({}), async (call, _input, opening) => {
  const store = await opening;
  if (!store) return [];
  const stored = await listPipelines(store.sql);
  return (await listSlots(store.sql)).flatMap((slot) => {
    const pipeline = stored.find((each) => each.id === slot.pipelineId && sees(call.viewer, each));
    if (!pipeline || runnerOf(call.config, pipeline, stored)) return [];
    return shown(call, `Pipeline ${quote(pipeline.name)}: Its ${unusedSlot(slot)}`);
  });
});
