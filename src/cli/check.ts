import { counted, figure, quote, redact, visible } from "../base/index.js";
import {
  type Config,
  type GroupConfig,
  isGroup,
  type PipelineConfig,
  refuseMissing,
  runnables,
  runnerOf,
} from "../config/index.js";
import { concealed, listPipelines, nameInGroup } from "../history/index.js";
import { isRowKey } from "../rows/index.js";
import {
  type Checked,
  type CheckedGroup,
  type CheckedLog,
  type CheckedTable,
  checkGroup,
  checkLog,
  checkPipeline,
  listSlots,
  pipelineError,
  unusedSlot,
} from "../runs/index.js";
import { openExistingStore, type Store } from "../store/index.js";
import { EXIT, type ExitStatus, errorText, reportError, warn, worst } from "./exit.js";
import { warnOfTables } from "./many-tables.js";
import type { CommonOptions } from "./options.js";
import { print, printJson, showStatus } from "./output.js";
import { openConfig } from "./project.js";
import { table } from "./table.js";
import { byteSize, colours } from "./text.js";

const NOTHING_SEEN = { key: null, columns: null, destinationExists: null, warnings: [], error: null };

function toJson({ source, destinationExists, warnings }: Checked) {
  const columns = source?.layout.columns.map(({ name, type }) => ({ name, type })) ?? null;
  return { key: source?.layout.key ?? null, columns, destinationExists: destinationExists ?? null, warnings };
}

function sourceLines({ source }: Checked): string[] {
  if (!source) return ["  source       will be created"];
  const { place, layout } = source;
  return [
    `  source       ${visible(redact(place))}`,
    `  key          ${visible(layout.key.join(", "))}`,
    `  columns      ${visible(layout.columns.map((column) => `${column.name} (${column.type})`).join(", "))}`,
  ];
}

function checkedLines(name: string, checked: Checked): string[] {
  const { destinationExists } = checked;
  const destination = destinationExists ? "exists" : "will be created";
  return [
    `${visible(name)}: ${colours.green("ok")}`,
    ...sourceLines(checked),
    `  destination  ${destinationExists === undefined ? "none" : destination}`,
  ];
}

function slotLines({ slot }: CheckedLog): string[] {
  if (!slot) return [];
  const { name, retainedBytes: bytes } = slot;
  return [`  slot         ${bytes === null ? "will be created" : `${name} keeps ${byteSize(bytes)} of WAL`}`];
}

/** Those of pipelines that have left the configuration. */
async function warnOfUnusedSlots({ sql }: Store, config: Config): Promise<void> {
  const pipelines = await listPipelines(sql);
  for (const slot of await listSlots(sql)) {
    const pipeline = pipelines.find(({ id }) => id === slot.pipelineId);
    if (pipeline && !runnerOf(config, pipeline, pipelines))
      warn(`Pipeline ${quote(pipeline.name)}: Its ${unusedSlot(slot)}`);
  }
}

async function reportFailure(pipeline: string | null, error: unknown, { json }: CommonOptions): Promise<ExitStatus> {
  if (json) await printJson({ pipeline, ok: false, ...NOTHING_SEEN, error: errorText(error) });
  return reportError(error);
}

async function checkOne(
  store: Store | undefined,
  config: PipelineConfig,
  all: readonly PipelineConfig[],
  options: CommonOptions,
): Promise<ExitStatus> {
  const { name } = config;
  const db = store?.sql;
  try {
    showStatus(`${visible(name)}: checking…`);
    const checked = await checkPipeline(db, config, all, new AbortController().signal);
    const log = await checkLog(store, config, new AbortController().signal);
    checked.warnings.push(...log.warnings);
    const slot = log.slot && { slot: log.slot };
    if (options.json) await printJson({ pipeline: name, ok: true, ...NOTHING_SEEN, ...toJson(checked), ...slot });
    else await print(...checkedLines(name, checked), ...slotLines(log));
    for (const warning of checked.warnings) warn(`Pipeline ${quote(name)}: ${warning}`);
    return EXIT.done;
  } catch (error) {
    return reportFailure(name, pipelineError(config, await concealed(db, config, error)), options);
  }
}

function tableCells({ config, parents, checked }: CheckedTable): string[] {
  const name = visible(nameInGroup(config));
  const refers = visible(parents.map((parent) => nameInGroup({ name: parent })).join(", "));
  if (!checked) return [name, colours.red("failed"), "", refers];
  const { source, destinationExists: exists } = checked;
  const key = isRowKey(source?.layout.key) ? "(whole row)" : visible(source?.layout.key.join(", ") ?? "");
  return [name, key, exists === undefined ? "none" : exists ? "exists" : "will be created", refers];
}

async function checkTables(store: Store | undefined, group: GroupConfig, options: CommonOptions): Promise<ExitStatus> {
  const { name } = group;
  const db = store?.sql;
  const explained = async (config: PipelineConfig, error: unknown) =>
    pipelineError(config, await concealed(db, config, error));
  showStatus(`${visible(name)}: checking…`);
  let found: CheckedGroup;
  let log: CheckedLog;
  try {
    found = await checkGroup(db, group, new AbortController().signal);
    log = await checkLog(store, group, new AbortController().signal);
  } catch (thrown) {
    const error = await explained(group, thrown);
    if (options.json) await printJson({ group: name, ok: false, tables: [], warnings: [], error: errorText(error) });
    return reportError(error);
  }
  const { tables } = found;
  const warnings = [...found.warnings, ...log.warnings];
  const errors = await Promise.all(
    tables.map(({ config, checked, error }) => (checked ? null : explained(config, error))),
  );
  const failed = errors.filter((error) => error !== null);
  const lines = tables.map(({ config, parents, checked }, at) => ({
    pipeline: config.name,
    ok: checked !== undefined,
    ...NOTHING_SEEN,
    ...(checked ? toJson(checked) : { error: errorText(errors[at]) }),
    parents,
  }));
  if (options.json) {
    const whole = { group: name, ok: failed.length === 0, tables: lines, warnings, error: null };
    for (const line of [...lines, { ...whole, ...(log.slot && { slot: log.slot }) }]) await printJson(line);
  } else {
    const verdict = failed.length > 0 ? colours.red(`${figure(failed.length)} failed`) : colours.green("ok");
    const rows = table([["Table", "Key", "Destination", "Refers to"].map(colours.dim), ...tables.map(tableCells)]);
    await print(
      `${visible(name)}: ${verdict}; ${counted(tables.length, "table")}, in the order that they are written`,
      ...rows.map((row) => `  ${row}`),
      ...slotLines(log),
    );
  }
  for (const warning of warnings) warn(`Group ${quote(name)}: ${warning}`);
  warnOfTables(lines);
  return worst(failed.map(reportError));
}

async function checkAll(options: CommonOptions & { offline?: boolean }): Promise<ExitStatus> {
  const config = await openConfig(options);
  const { path, directory, pipelines, groups } = config;
  if (options.offline) {
    const missing = runnables(config).flatMap((each) => each.missing ?? []);
    if (missing.length > 0) refuseMissing({ missing });
    const counts = [
      ...(pipelines.length > 0 || groups.length === 0 ? [counted(pipelines.length, "pipeline")] : []),
      ...(groups.length > 0 ? [counted(groups.length, "group")] : []),
    ];
    if (!options.json) await print(`${visible(path)} is valid, and has ${counts.join(" and ")}.`);
    for (const each of options.json ? runnables(config) : []) {
      const { name } = each;
      await printJson(
        isGroup(each)
          ? { group: name, ok: true, tables: [], warnings: [], error: null }
          : { pipeline: name, ok: true, ...NOTHING_SEEN },
      );
    }
    return EXIT.done;
  }
  const statuses: ExitStatus[] = [];
  // Sources and destinations are worth checking while the store is away, too.
  const store = await openExistingStore({ databaseUrl: process.env.DATABASE_URL, directory }).catch(async (error) => {
    statuses.push(await reportFailure(null, error, options));
    return undefined;
  });
  for (const each of runnables(config)) {
    statuses.push(
      await (isGroup(each) ? checkTables(store, each, options) : checkOne(store, each, pipelines, options)),
    );
  }
  if (store) await warnOfUnusedSlots(store, config);
  await store?.close();
  return worst(statuses);
}

export function check(options: CommonOptions & { offline?: boolean }): Promise<ExitStatus> {
  return checkAll(options).catch((error) => reportFailure(null, error, options));
}
