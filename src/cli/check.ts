import { counted, quote, redact, visible } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import { concealed } from "../history/index.js";
import { type Checked, checkPipeline, pipelineError } from "../runs/index.js";
import { type Db, openExistingStore } from "../store/index.js";
import { EXIT, type ExitStatus, errorText, reportError, warn, worst } from "./exit.js";
import type { CommonOptions } from "./options.js";
import { print, printJson, showStatus } from "./output.js";
import { openConfig } from "./project.js";
import { colours } from "./text.js";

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

async function reportFailure(pipeline: string | null, error: unknown, { json }: CommonOptions): Promise<ExitStatus> {
  if (json) await printJson({ pipeline, ok: false, ...NOTHING_SEEN, error: errorText(error) });
  return reportError(error);
}

async function checkOne(
  db: Db | undefined,
  config: PipelineConfig,
  all: readonly PipelineConfig[],
  options: CommonOptions,
): Promise<ExitStatus> {
  const { name } = config;
  try {
    showStatus(`${visible(name)}: checking…`);
    const checked = await checkPipeline(db, config, all, new AbortController().signal);
    if (options.json) await printJson({ pipeline: name, ok: true, ...NOTHING_SEEN, ...toJson(checked) });
    else await print(...checkedLines(name, checked));
    for (const warning of checked.warnings) warn(`Pipeline ${quote(name)}: ${warning}`);
    return EXIT.done;
  } catch (error) {
    return reportFailure(name, pipelineError(config, await concealed(db, config, error)), options);
  }
}

async function checkAll(options: CommonOptions & { offline?: boolean }): Promise<ExitStatus> {
  const { path, directory, pipelines } = await openConfig(options);
  if (options.offline) {
    if (!options.json) await print(`${visible(path)} is valid, and has ${counted(pipelines.length, "pipeline")}.`);
    else for (const { name } of pipelines) await printJson({ pipeline: name, ok: true, ...NOTHING_SEEN });
    return EXIT.done;
  }
  const statuses: ExitStatus[] = [];
  // Sources and destinations are worth checking while the store is away, too.
  const store = await openExistingStore({ databaseUrl: process.env.DATABASE_URL, directory }).catch(async (error) => {
    statuses.push(await reportFailure(null, error, options));
    return undefined;
  });
  for (const pipeline of pipelines) statuses.push(await checkOne(store?.sql, pipeline, pipelines, options));
  await store?.close();
  return worst(statuses);
}

export function check(options: CommonOptions & { offline?: boolean }): Promise<ExitStatus> {
  return checkAll(options).catch((error) => reportFailure(null, error, options));
}
