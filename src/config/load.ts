import { dirname, resolve } from "node:path";
import { counted, quote, RowtrailError, redact, suggest } from "../base/index.js";
import { isJsonObject, type JsonObject } from "../rows/index.js";
import { apiSchema } from "./api.js";
import { check } from "./check.js";
import { rememberCredentials } from "./credentials.js";
import {
  type ConfigDocument,
  entriesAt,
  itemPaths,
  type Path,
  type Problem,
  report,
  scalarText,
  valueAt,
} from "./document.js";
import { readSources } from "./endpoints.js";
import { placeIn, readConfigText } from "./file.js";
import { readGroup } from "./group.js";
import { shownAt } from "./issues.js";
import { partsOf, stoppedPipeline, stopsAll, unsetUnder } from "./missing.js";
import { parseConfigText } from "./parse.js";
import { readPipeline } from "./pipeline.js";
import { checkReading } from "./reading.js";
import { checkCron } from "./schedule.js";
import { ALIASES, rootSchema } from "./schema.js";
import type { Config, ConfigFiles, ConnectorSchemas, GroupConfig, Missing, PipelineConfig } from "./types.js";
import { type Environment, fillSourcesFromEnv, fillVariables, withVariablesFile } from "./variables.js";

const MAX_PROBLEMS_SHOWN = 50;

const lineOf = (path: string, text: string, { at, message }: Problem) =>
  `${placeIn(path, text, at)}: ${redact(message)}`;

function badConfig(path: string, text: string, problems: Problem[]): RowtrailError {
  // An anchor that is used twice has its problems twice.
  const distinct = [...new Map(problems.map((problem) => [`${problem.at} ${problem.message}`, problem])).values()];
  const lines = distinct
    .sort((a, b) => a.at - b.at)
    .slice(0, MAX_PROBLEMS_SHOWN)
    .map((problem) => lineOf(path, text, problem));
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

function checkNames(document: ConfigDocument, pipelines: Map<Path, PipelineConfig | GroupConfig>): void {
  const names = new Set<string>();
  for (const [path, { name }] of pipelines) {
    const advice = valueAt(document, [...path, "name"]) ? "Rename one." : "Give this one a name.";
    if (names.has(name)) report(document, [...path, "name"], `two pipelines are named ${quote(name)}. ${advice}`);
    names.add(name);
  }
  const formerNames = new Set<string>();
  const places = [...pipelines.keys()].flatMap((path) => [path, ...itemPaths(document, [...path, "tables"])]);
  for (const path of places) {
    const renamedFrom = valueAt(document, [...path, "renamedFrom"]);
    if (typeof renamedFrom !== "string") continue;
    const refuse = (reason: string) =>
      report(document, [...path, "renamedFrom"], `renamedFrom can't be ${quote(renamedFrom)}: ${reason}`);
    // Tables of two groups can have had one name.
    const claim = path.length > 2 ? `${String(path[1])} ${renamedFrom}` : renamedFrom;
    if (names.has(renamedFrom)) {
      const advice =
        path.length > 2
          ? "Remove it to take it into the group, or write GROUP.TABLE."
          : "Give the former name, or remove the key.";
      refuse(`a pipeline here still has that name. ${advice}`);
    } else if (formerNames.has(claim)) refuse("another pipeline takes over that history. Remove one.");
    formerNames.add(claim);
  }
}

function checkScopes(document: ConfigDocument, names: string[], groups: string[]): void {
  for (const grant of [...itemPaths(document, ["api", "tokens"]), ...itemPaths(document, ["api", "oidc", "roles"])]) {
    for (const path of itemPaths(document, [...grant, "pipelines"])) {
      const name = valueAt(document, path);
      if (typeof name !== "string" || names.includes(name) || groups.some((group) => name.startsWith(`${group}.`)))
        continue;
      report(document, path, `there is no pipeline named ${shownAt(document, path)}. ${suggest(name, names)}`);
    }
  }
}

function withNeighbours<Entry extends PipelineConfig>(pipeline: Entry, all: readonly PipelineConfig[]): Entry {
  const type = pipeline.destination?.type;
  return {
    ...pipeline,
    neighbours: all.filter((other) => type && other !== pipeline && !other.missing && other.destination?.type === type),
  };
}

/**
 * Reads a YAML or JSON configuration, or throws BAD_CONFIG with a `file:line:column:` line for each problem.
 * A pipeline that only lacks a variable or a secret's file comes with `missing`. With the `files` of an earlier result,
 * it gives that result again, whatever is on the disk by now.
 * Someone who only reads the store may lack the variables, which hold passwords: `toRead` then gives no pipelines.
 */
export async function loadConfig(
  path: string,
  connectors: Record<string, ConnectorSchemas>,
  env: Environment = process.env,
  { toRead = false, files = new Map() }: { toRead?: boolean; files?: ConfigFiles } = {},
): Promise<Config> {
  const text = await readConfigText(path, files);
  const document = parseConfigText(text);
  if (document.problems.length > 0) throw badConfig(path, text, document.problems);
  if (!isJsonObject(document.root)) {
    const fault = document.root === null ? "the file is empty" : "this isn't a configuration";
    throw badConfig(path, text, [{ at: 0, message: `${fault}. It needs the keys version, sources and sync.` }]);
  }
  renameAliases(document, document.root);
  const directory = dirname(resolve(path));
  const variables = await withVariablesFile({ env, directory, files });
  await fillVariables(document, { env: variables, directory, files });
  fillSourcesFromEnv(document, variables);
  rememberCredentials(document);

  if (toRead && document.problems.some(({ unset }) => unset)) {
    return { path: resolve(path), directory, pipelines: [], groups: [], order: [], api: { tokens: [] } };
  }
  check(document, [], rootSchema);
  const sources = readSources(document, connectors, directory);
  function missingIn(paths: Path[]): Missing[] | undefined {
    const found = unsetUnder(document, paths);
    const missing = found.map((problem) => ({ name: problem.unset?.name ?? "", message: lineOf(path, text, problem) }));
    return missing.length > 0 ? missing : undefined;
  }
  for (const at of itemPaths(document, ["sources"])) {
    const [source, missing] = [sources.byName.get(scalarText(valueAt(document, [...at, "name"]))), missingIn([at])];
    if (source && missing) source.missing = missing;
  }
  const entries = itemPaths(document, ["sync"]);
  const pipelines = new Map<Path, PipelineConfig | GroupConfig>();
  const isGroup = (entry: Path) => valueAt(document, [...entry, "tables"]) !== undefined;
  for (const entry of entries) {
    const read = (from: ConfigDocument): Promise<PipelineConfig | GroupConfig | undefined> =>
      (isGroup(entry) ? readGroup : readPipeline)(from, sources, entry);
    const whole = await read(document);
    await checkCron(document, [...entry, "schedule", "cron"]);
    const missing = missingIn(partsOf(document, entry));
    if (whole && unsetUnder(document, [entry]).length === 0) checkReading(document, entry, whole);
    const pipeline = missing ? await stoppedPipeline(document, entry, missing, read) : whole;
    if (pipeline) pipelines.set(entry, pipeline);
  }
  checkNames(document, pipelines);
  const api = check(document, ["api"], apiSchema, {});
  const names = entries.map((entry) => pipelines.get(entry)?.name ?? valueAt(document, [...entry, "name"]));
  if (names.every((name) => typeof name === "string"))
    checkScopes(
      document,
      names,
      names.filter((_name, at) => isGroup(entries[at] ?? [])),
    );

  const unread = pipelines.size < entries.length;
  if (!api || unread || document.problems.some(stopsAll)) throw badConfig(path, text, document.problems);
  const all = [...pipelines.values()];
  const alone = all.filter((each) => !("tables" in each));
  const groups = all.filter((each) => "tables" in each);
  const beside = { pipelines: alone, groups: groups.map(({ name }) => name) };
  return {
    path: resolve(path),
    files,
    directory,
    pipelines: alone.map((each) => withNeighbours(each, alone)),
    groups: groups.map((each) => ({ ...withNeighbours(each, alone), beside })),
    order: all.map(({ name }) => name),
    sources: [...sources.byName.values()].flatMap((source) => (source ? { ...source, config: {} } : [])),
    api,
  };
}
