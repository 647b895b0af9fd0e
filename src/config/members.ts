// From a group and the tables of its source to ordinary pipelines. Pure.

import { quote, RowtrailError, tableNameParts } from "../base/index.js";
import { isJsonObject, type Json, type JsonObject, ROW_KEY } from "../rows/index.js";
import { scalarText } from "./document.js";
import { matchesPart, matchesTable, namesOneTable, parsePattern, selectsTable } from "./table-patterns.js";
import type { Config, Endpoint, GroupConfig, PipelineConfig, TableName, TableOverrides } from "./types.js";

/** All that it takes to configure a table's pipeline without asking the source. */
export interface MemberTable extends TableName {
  /** As its definition gives it: null for a table without one. A key in the settings or in the history comes first. */
  key?: readonly string[] | null;
}

/** What is known of a group's surroundings. */
export interface Surroundings {
  /** The names of the entries of `sources` that are the source's own database. */
  local: readonly string[];
  /** The names of the pipelines that have a history. */
  stored: readonly string[];
}

/** Quotes keep `a.b` in the default schema apart from `b` in the schema `a`. */
const namePart = (part: string) => (/[."\p{Cc}]|^\s|\s$/u.test(part) ? JSON.stringify(part) : part);

/** `shop.orders`, or `shop.sales.orders` outside the default schema. */
export function memberName(group: string, { schema, name, inDefaultSchema }: TableName): string {
  return [group, ...(inDefaultSchema ? [name] : [schema, name]).map(namePart)].join(".");
}

const quotedPart = (part: string) => `"${part.replaceAll('"', '""')}"`;
const plainPart = (part: string) => (/^\w+$/.test(part) ? part : quotedPart(part));
const settingsOf = (endpoint: Endpoint | undefined) => (isJsonObject(endpoint?.config) ? endpoint.config : {});

function overridesFor({ tables }: GroupConfig, table: TableName): TableOverrides[] {
  const entries = tables.filter(({ pattern }) => matchesTable(pattern, table));
  // A table's own entry has the last word, wherever it stands.
  entries.sort((a, b) => Number(namesOneTable(a.pattern)) - Number(namesOneTable(b.pattern)));
  return entries.flatMap(({ overrides }) => overrides ?? []);
}

/** Spelled as a person would, so that a pipeline that is taken into a group keeps its destination's identity. */
function destinationTable({ source }: GroupConfig, { schema, table: given }: JsonObject, table: TableName): string {
  const name = given === undefined ? plainPart(table.name) : scalarText(given);
  if (tableNameParts(name).length > 1) return name;
  if (schema !== undefined) return `${plainPart(scalarText(schema))}.${name}`;
  // Each kind of database has its own name for the usual schema, and in MySQL that is the database's.
  const isUsual = source.type === "Mysql" || /^(public|dbo)$/.test(table.schema);
  return table.inDefaultSchema && isUsual ? name : `${plainPart(table.schema)}.${name}`;
}

/** The pipelines whose history a table may take over: it under a former name or group, else a separate pipeline. */
function formerNames(group: GroupConfig, table: TableName, renamedFrom: string | undefined): string[] {
  const former = renamedFrom === undefined ? undefined : parsePattern(renamedFrom);
  const schema = former?.schema?.text ?? table.schema;
  const places = former ? [table.inDefaultSchema && schema === table.schema, schema !== table.schema] : [];
  const tables = [
    table,
    ...places.map((inDefaultSchema) => ({ schema, name: former?.name.text ?? "", inDefaultSchema })),
  ];
  const inGroups = [group.name, group.renamedFrom ?? []]
    .flat()
    .flatMap((name) => tables.map((each) => memberName(name, each)));
  return [...inGroups, renamedFrom ?? []].flat().filter((name) => name !== memberName(group.name, table));
}

/** `stored` are the names of the pipelines that have a history, among which `renamedFrom` finds its own. */
export function memberConfig(group: GroupConfig, table: MemberTable, stored: readonly string[] = []): PipelineConfig {
  const { tables: _tables, beside: _beside, renamedFrom: _formerGroup, ...defaults } = group;
  const overrides = overridesFor(group, table);
  const merged = <Part extends keyof TableOverrides, Base>(part: Part, base: Base): Base & TableOverrides[Part] =>
    Object.assign({}, base, ...overrides.map((each) => each[part]));
  const whole = merged("whole", defaults);
  const destinationSettings = merged("destinationConfig", settingsOf(group.destination));
  const { schema: _schema, ...written } = destinationSettings;
  const shared = settingsOf(group.destination).schema;
  const gate = merged("gate", group.gate);
  const hashing = merged("hashing", group.hashing);
  const { precision } = group.hashing;
  const inherited = [
    whole.ignoreColumns === group.ignoreColumns ? group.ignoreColumns : [],
    hashing.precision === precision && typeof precision === "object" ? Object.keys(precision ?? {}) : [],
    gate.rules === group.gate.rules
      ? gate.rules.flatMap(({ columns = [], onlyColumns = [] }) => [...columns, ...onlyColumns])
      : [],
  ];
  const sourceTable = `${quotedPart(table.schema)}.${quotedPart(table.name)}`;
  return {
    ...whole,
    name: memberName(group.name, table),
    group: group.name,
    sharedSchema: shared === undefined ? undefined : scalarText(shared),
    renamedFrom: formerNames(group, table, whole.renamedFrom).find((name) => stored.includes(name)),
    source: { ...group.source, config: { ...merged("sourceConfig", settingsOf(group.source)), table: sourceTable } },
    destination: group.destination && {
      ...group.destination,
      config: { ...written, table: destinationTable(group, destinationSettings, table) },
    },
    defaultKey: table.key === null ? [...ROW_KEY] : table.key && [...table.key],
    optionalColumns: inherited.flat(),
    // The group is scheduled and reported as one.
    schedule: undefined,
    notify: undefined,
    hashing,
    staging: merged("staging", group.staging),
    gate,
    transformers: merged("transformers", group.transformers),
    diff: merged("diff", group.diff),
  };
}

/** Whether a name in the settings stands for this table. */
function names(written: Json | undefined, table: TableName): boolean {
  const pattern = parsePattern(scalarText(written));
  return pattern !== undefined && matchesTable(pattern, table);
}

/** Whether the group itself writes this table of its source's database. */
function isOwnTable(group: GroupConfig, table: TableName, local: readonly string[]): boolean {
  const isLocal = (endpoint: Endpoint | undefined) => endpoint !== undefined && local.includes(endpoint.name);
  const diffs = [group.diff, ...group.tables.flatMap(({ overrides }) => overrides?.diff ?? [])];
  if (diffs.some(({ destination }) => isLocal(destination) && names(settingsOf(destination).table, table))) return true;
  if (!isLocal(group.destination)) return false;
  const shared = settingsOf(group.destination).schema;
  const isIn = (schema: Json | undefined) => scalarText(schema).toLowerCase() === table.schema.toLowerCase();
  return (
    isIn(shared) ||
    group.tables.some(({ pattern, overrides }) => {
      const { schema = shared, table: given } = overrides?.destinationConfig ?? {};
      if (given === undefined) return isIn(schema) && matchesPart(pattern.name, table.name);
      const own = { schema: pattern.schema?.text ?? "public", name: "", inDefaultSchema: !pattern.schema };
      return names(destinationTable(group, { table: given, ...(schema !== undefined && { schema }) }, own), table);
    })
  );
}

export function belongsToGroup(group: GroupConfig, table: TableName, local: Surroundings["local"]): boolean {
  const patterns = group.tables.map(({ pattern }) => pattern);
  return selectsTable(patterns, table) && !isOwnTable(group, table, local);
}

const refusal = (message: string) => new RowtrailError("BAD_CONFIG", message);
const label = ({ schema, name }: TableName) => quote(`${schema}.${name}`);

/** The pipelines of the tables that belong to a group, in their order. Throws if two would get in each other's way. */
export function memberConfigs(
  { pipelines }: Pick<Config, "pipelines">,
  group: GroupConfig,
  tables: readonly MemberTable[],
  { local, stored }: Surroundings,
): PipelineConfig[] {
  const present = new Set(tables.map((table) => memberName(group.name, table)));
  const separate = new Set(pipelines.map(({ name }) => name));
  const former = stored.filter((name) => !present.has(name) && !separate.has(name));
  const writers = new Map<string, TableName>();
  return tables.map((table) => {
    const member = memberConfig(group, table, former);
    if (separate.has(member.name)) {
      const advice = "Remove that one to take it into the group with its history, rename it, or leave the table out.";
      throw refusal(
        `The table ${label(table)} becomes the pipeline ${quote(member.name)}, and sync has one of that name. ${advice}`,
      );
    }
    if (!member.destination) return member;
    const written = scalarText(settingsOf(member.destination).table);
    if (local.includes(member.destination.name) && names(written, table)) {
      const fault = `The destination is the source's own database, so ${label(table)} would be written onto itself`;
      throw refusal(`${fault}. Give the copies a schema of their own with destinationConfig: {schema: NAME}.`);
    }
    // A destination may take names that differ by case for one.
    const place = JSON.stringify(tableNameParts(written).map(({ text }) => text.toLowerCase()));
    const other = writers.get(place);
    if (other) {
      const advice =
        "Give one of them another with {table: NAME, destinationConfig: {table: OTHER}} in tables, or leave it out.";
      throw refusal(
        `The tables ${label(other)} and ${label(table)} would both be written to ${quote(written)}. ${advice}`,
      );
    }
    writers.set(place, table);
    return member;
  });
}
