import { quote } from "../base/index.js";
import { isJsonObject, type JsonObject } from "../rows/index.js";
import { check } from "./check.js";
import {
  type ConfigDocument,
  entriesAt,
  itemPaths,
  type Path,
  report,
  scalarText,
  valueAt,
  writtenAt,
} from "./document.js";
import { readEndpoint, type Sources } from "./endpoints.js";
import { labelOf, shownAt } from "./issues.js";
import { readSettings, refuseSettingsWithoutDestination } from "./pipeline.js";
import { groupSchema, groupTableSchema } from "./schema.js";
import { namesOneTable, parsePattern } from "./table-patterns.js";
import type { GroupConfig, TableEntry, TableOverrides, TablePattern } from "./types.js";

function readPattern(document: ConfigDocument, path: Path): TablePattern | undefined {
  const value = valueAt(document, path);
  // YAML reads a table named 2024 or `on` as something else.
  const text = typeof value === "string" ? value : (writtenAt(document, path)?.text ?? scalarText(value));
  const pattern = value === null ? undefined : parsePattern(text);
  if (!pattern) {
    const advice =
      'Write table or schema.table, with * for any text, and put a part that holds a dot in "double quotes".';
    report(document, path, `${shownAt(document, path)} isn't a table or a pattern. ${advice}`);
  } else if ([pattern.schema, pattern.name].some((part) => part && !part.quoted && /[,%?]/.test(part.text))) {
    const advice =
      'Give each table an entry of its own, and write * for any text. Put a name that has , % or ? in "double quotes".';
    report(document, path, `${shownAt(document, path)} would be taken for one name. ${advice}`);
  }
  return pattern;
}

/** The members of `parsed` that the map at `path` has, and not those that got a default. */
function given<T extends object>(document: ConfigDocument, path: Path, parsed: T, names: Record<string, string> = {}) {
  const written = entriesAt(document, path);
  return Object.fromEntries(Object.entries(parsed).filter(([key]) => written.has(names[key] ?? key))) as Partial<T>;
}

function settingsAt(document: ConfigDocument, path: Path): JsonObject {
  const settings = valueAt(document, path);
  return isJsonObject(settings) ? settings : {};
}

const WRITTEN_AS = {
  declaredTypes: "columns",
  comparedColumns: "comparisonColumns",
  datedColumns: "comparisonColumns",
};

async function readOverrides(
  document: ConfigDocument,
  sources: Sources,
  path: Path,
): Promise<TableOverrides | undefined> {
  const at = (...keys: string[]) => [...path, ...keys];
  const setsGate = isJsonObject(valueAt(document, at("gate")));
  const settings = await readSettings(document, sources, path, check(document, path, groupTableSchema));
  if (!settings) return undefined;
  const { key, declaredTypes, hashing, staging, gate, transformers, diff, ...rest } = settings;
  const { diff: diffSteps, ...steps } = transformers;
  const hooks = Object.fromEntries(Object.keys(steps).map((hook) => [hook, `${hook}Transformers`]));
  return {
    whole: {
      ...given(document, path, rest, WRITTEN_AS),
      ...(key && { key }),
      ...(declaredTypes.size > 0 && { declaredTypes }),
      ...(setsGate && { gated: true }),
    },
    hashing: given(document, at("hashing"), hashing),
    staging: given(document, at("staging"), staging),
    gate: given(document, at("gate"), gate),
    transformers: {
      ...given(document, path, steps, hooks),
      ...given(document, at("diff"), { diff: diffSteps }, { diff: "transformers" }),
    },
    diff: given(document, at("diff"), diff),
    sourceConfig: settingsAt(document, at("sourceConfig")),
    destinationConfig: settingsAt(document, at("destinationConfig")),
  };
}

const FOR_ONE_TABLE = [["renamedFrom"], ["destinationConfig", "table"], ["destinationConfig", "query"]];

async function readEntry(
  document: ConfigDocument,
  sources: Sources,
  group: Path,
  path: Path,
): Promise<TableEntry | undefined> {
  const value = valueAt(document, path);
  if (Array.isArray(value))
    return void report(document, path, `${labelOf(path)} must be a table or a pattern, or a map with the key "table".`);
  if (!isJsonObject(value)) {
    const pattern = readPattern(document, path);
    return pattern && { pattern };
  }
  for (const [side, use] of [
    ["source", "groupSource"],
    ["destination", "groupDestination"],
  ] as const) {
    const [name, settings] = [valueAt(document, [...group, side]), [...path, `${side}Config`]];
    const schema = sources.connectors[sources.byName.get(scalarText(name))?.type ?? ""]?.[use];
    if (schema) check(document, settings, schema, {});
    else if (name == null && side === "destination") refuseSettingsWithoutDestination(document, settings);
  }
  const overrides = await readOverrides(document, sources, path);
  const pattern = typeof value.table === "string" ? readPattern(document, [...path, "table"]) : undefined;
  if (pattern?.excludes) {
    report(
      document,
      [...path, "table"],
      "a table that is left out takes no settings. Write the exclusion as plain text.",
    );
  }
  for (const keys of pattern && !namesOneTable(pattern) ? FOR_ONE_TABLE : []) {
    if (valueAt(document, [...path, ...keys]) === undefined) continue;
    report(
      document,
      [...path, ...keys],
      `${keys.join(".")} is for one table, and this is a pattern. Name the table.`,
      "key",
    );
  }
  return pattern && overrides && { pattern, overrides };
}

async function readEntries(document: ConfigDocument, sources: Sources, group: Path): Promise<TableEntry[]> {
  const paths = itemPaths(document, [...group, "tables"]);
  const entries: TableEntry[] = [];
  for (const path of paths) {
    const entry = await readEntry(document, sources, group, path);
    if (!entry) continue;
    const { text, excludes } = entry.pattern;
    if (entries.some(({ pattern }) => (excludes ? `!${pattern.text}` === text : pattern.text === `!${text}`))) {
      report(document, path, `tables both takes and leaves out ${quote(text.replace(/^!/, ""))}. Remove one.`);
    }
    entries.push(entry);
  }
  if (entries.length > 0 && entries.length === paths.length && entries.every(({ pattern }) => pattern.excludes)) {
    report(document, [...group, "tables"], 'tables only leaves tables out. Add "*" to take all the others.');
  }
  return entries;
}

/** One entry of `sync` that has `tables`. As for a pipeline, every part is checked. */
export async function readGroup(
  document: ConfigDocument,
  sources: Sources,
  path: Path,
): Promise<GroupConfig | undefined> {
  const at = (...keys: string[]) => [...path, ...keys];
  const setsGate = isJsonObject(valueAt(document, at("gate")));
  for (const side of ["sourceConfig", "destinationConfig"]) {
    for (const key of ["table", "query"].filter((each) => writtenAt(document, at(side, each)))) {
      const advice =
        side === "sourceConfig"
          ? "Remove it: tables says what is read. A query needs a pipeline of its own."
          : `Write it in tables, as {table: NAME, destinationConfig: {${key}: …}}.`;
      report(document, at(side, key), `a group has no ${side}.${key}. ${advice}`, "key");
      Object.assign(writtenAt(document, at(side, key)) ?? {}, { faulty: true });
    }
  }
  const entry = check(document, path, groupSchema);
  const source = readEndpoint(document, sources, "groupSource", at("source"), at("sourceConfig"));
  const destination = readEndpoint(document, sources, "groupDestination", at("destination"), at("destinationConfig"));
  const settings = await readSettings(document, sources, path, entry && { ...entry, columns: {} });
  const tables = await readEntries(document, sources, path);
  if (!entry || !source || !settings) return undefined;
  if (!entry.destination) refuseSettingsWithoutDestination(document, at("destinationConfig"));
  const { name, schedule, notify } = entry;
  const gated = destination !== undefined || setsGate;
  return {
    ...settings,
    name,
    source,
    destination,
    schedule,
    notify,
    gated,
    neighbours: [],
    tables,
    beside: { pipelines: [], groups: [] },
  };
}
