import { dirname, resolve } from "node:path";
import { counted, quote, RowtrailError, redact, suggest } from "../base/index.js";
import { isJsonObject, type JsonObject } from "../rows/index.js";
import { check } from "./check.js";
import { rememberCredentials } from "./credentials.js";
import { type ConfigDocument, entriesAt, itemPaths, type Path, type Problem, report, valueAt } from "./document.js";
import { readSources } from "./endpoints.js";
import { placeIn, readConfigText } from "./file.js";
import { shownAt } from "./issues.js";
import { parseConfigText } from "./parse.js";
import { readPipeline } from "./pipeline.js";
import { checkCron } from "./schedule.js";
import { ALIASES, apiSchema, rootSchema } from "./schema.js";
import type { Config, ConnectorSchemas, PipelineConfig } from "./types.js";
import { type Environment, fillSourcesFromEnv, fillVariables } from "./variables.js";

const MAX_PROBLEMS_SHOWN = 50;

function badConfig(path: string, text: string, problems: Problem[]): RowtrailError {
  // An anchor that is used twice has its problems twice.
  const distinct = [...new Map(problems.map((problem) => [`${problem.at} ${problem.message}`, problem])).values()];
  const lines = distinct
    .sort((a, b) => a.at - b.at)
    .slice(0, MAX_PROBLEMS_SHOWN)
    .map(({ at, message }) => `${placeIn(path, text, at)}: ${redact(message)}`);
  if (distinct.length > lines.length) lines.push(`…and ${counted(distinct.length - lines.length, "more problem")}.`);
  return new RowtrailError("BAD_CONFIG", lines.join("\n"));
}

function renameAliases(document: ConfigDocument, root: JsonObject): void {
  const entries = entriesAt(document, []);
  for (const [alias, key] of Object.entries(ALIASES)) {
    const written = entries.get(alias);
    if (!written) continue;
    if (!entries.has(key)) {
      root[key] = root[alias] ?? null;
      entries.set(key, written);
    } else if (root[key] !== root[alias])
      report(document, [alias], `${alias} is another name for ${key}. Keep one.`, "key");
    delete root[alias];
    entries.delete(alias);
  }
}

function checkNames(document: ConfigDocument, pipelines: Map<Path, PipelineConfig>): void {
  const names = new Set<string>();
  for (const [path, { name }] of pipelines) {
    const advice = valueAt(document, [...path, "name"]) ? "Rename one." : "Give this one a name.";
    if (names.has(name)) report(document, [...path, "name"], `two pipelines are named ${quote(name)}. ${advice}`);
    names.add(name);
  }
  const formerNames = new Set<string>();
  for (const [path, { renamedFrom }] of pipelines) {
    if (renamedFrom === undefined) continue;
    const refuse = (reason: string) =>
      report(document, [...path, "renamedFrom"], `renamedFrom can't be ${quote(renamedFrom)}: ${reason}`);
    if (names.has(renamedFrom)) refuse("a pipeline here still has that name. Give the former name, or remove the key.");
    else if (formerNames.has(renamedFrom)) refuse("another pipeline takes over that history. Remove one.");
    formerNames.add(renamedFrom);
  }
}

function checkScopes(document: ConfigDocument, names: string[]): void {
  for (const token of itemPaths(document, ["api", "tokens"])) {
    for (const path of itemPaths(document, [...token, "pipelines"])) {
      const name = valueAt(document, path);
      if (typeof name !== "string" || names.includes(name)) continue;
      report(document, path, `there is no pipeline named ${shownAt(document, path)}. ${suggest(name, names)}`);
    }
  }
}

function withNeighbours(pipeline: PipelineConfig, all: readonly PipelineConfig[]): PipelineConfig {
  const type = pipeline.destination?.type;
  return {
    ...pipeline,
    neighbours: all.filter((other) => type && other !== pipeline && other.destination?.type === type),
  };
}

/**
 * Reads a YAML or JSON configuration, or throws BAD_CONFIG with a `file:line:column:` line for each problem.
 * Someone who only reads the store may lack the variables, which hold passwords: `toRead` then gives no pipelines.
 */
export async function loadConfig(
  path: string,
  connectors: Record<string, ConnectorSchemas>,
  env: Environment = process.env,
  { toRead = false } = {},
): Promise<Config> {
  const text = await readConfigText(path);
  const document = parseConfigText(text);
  if (document.problems.length > 0) throw badConfig(path, text, document.problems);
  if (!isJsonObject(document.root)) {
    const fault = document.root === null ? "the file is empty" : "this isn't a configuration";
    throw badConfig(path, text, [{ at: 0, message: `${fault}. It needs the keys version, sources and sync.` }]);
  }
  renameAliases(document, document.root);
  fillVariables(document, env);
  fillSourcesFromEnv(document, env);
  rememberCredentials(document);

  const directory = dirname(resolve(path));
  if (toRead && document.problems.some(({ unset }) => unset)) {
    return { path: resolve(path), directory, pipelines: [], api: { tokens: [] } };
  }
  check(document, [], rootSchema);
  const sources = readSources(document, connectors, directory);
  const entries = itemPaths(document, ["sync"]);
  const pipelines = new Map<Path, PipelineConfig>();
  for (const entry of entries) {
    const pipeline = await readPipeline(document, sources, entry);
    if (pipeline) pipelines.set(entry, pipeline);
    await checkCron(document, [...entry, "schedule", "cron"]);
  }
  checkNames(document, pipelines);
  const api = check(document, ["api"], apiSchema, {});
  const names = entries.map((entry) => pipelines.get(entry)?.name ?? valueAt(document, [...entry, "name"]));
  if (names.every((name) => typeof name === "string")) checkScopes(document, names);

  if (!api || document.problems.length > 0) throw badConfig(path, text, document.problems);
  const all = [...pipelines.values()];
  return { path: resolve(path), directory, pipelines: all.map((each) => withNeighbours(each, all)), api };
}
