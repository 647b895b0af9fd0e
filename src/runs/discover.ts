import { quote, RowtrailError, suggest } from "../base/index.js";
import {
  belongsToGroup,
  type GroupConfig,
  type MemberTable,
  matchesTable,
  memberConfigs,
  memberName,
  namesOneTable,
  type PipelineConfig,
  reads,
  selectsTable,
  type TableName,
  type TablePattern,
} from "../config/index.js";
import { type Moment, openMoment, sameDatabase, type TableDefinition, type TableId } from "../connectors/index.js";

/** A table of a group, as a run finds it. */
export interface Member {
  /** Store it: `memberConfig` makes `config` again from it. */
  table: MemberTable;
  definition: TableDefinition;
  config: PipelineConfig;
}

export interface Discovered {
  /** The caller closes it. */
  moment: Moment;
  members: Member[];
  /** Entries of `tables` that match nothing. */
  idle: TablePattern[];
}

export async function localSources(
  { source, destination, diff, tables }: GroupConfig,
  signal: AbortSignal,
): Promise<string[]> {
  const written = [destination, diff.destination, ...tables.map(({ overrides }) => overrides?.diff.destination)];
  const local: string[] = [];
  for (const endpoint of new Map(written.flatMap((each) => (each ? [[each.name, each]] : []))).values()) {
    if (await sameDatabase(source, endpoint, signal)) local.push(endpoint.name);
  }
  return local;
}

/** A name that matches nothing is a typing mistake, unless its table has a history: then the table has vanished. */
function requireNamed(
  group: GroupConfig,
  idle: TablePattern[],
  seen: TableName[],
  defaultSchema: string,
  stored: readonly string[],
) {
  const known = new Set(stored.map((name) => name.toLowerCase()));
  for (const pattern of idle.filter((each) => !each.excludes && namesOneTable(each))) {
    const schema = pattern.schema?.text ?? defaultSchema;
    const inDefaultSchema = schema.toLowerCase() === defaultSchema.toLowerCase();
    if (known.has(memberName(group.name, { schema, name: pattern.name.text, inDefaultSchema }).toLowerCase())) continue;
    const choices = seen.map(({ schema, name, inDefaultSchema }) => (inDefaultSchema ? name : `${schema}.${name}`));
    const fault = `tables names ${quote(pattern.text)}, and ${quote(group.source.name)} has no such table`;
    throw new RowtrailError(
      "UNKNOWN_TABLE",
      `${fault} (a view needs a pipeline of its own). ${suggest(pattern.text, choices)}`,
    );
  }
}

function nothingFound(group: GroupConfig, seen: TableName[]): RowtrailError {
  const patterns = group.tables.map(({ pattern }) => pattern);
  const schemas = [...new Set(seen.map(({ schema }) => quote(`${schema}.*`)))].slice(0, 20);
  const advice = seen.some((table) => selectsTable(patterns, table))
    ? "Those that match are where the group writes. Give the copies a schema of their own in destinationConfig."
    : schemas.length > 0
      ? `"*" stands for the default schema only. The database has tables in ${schemas.join(", ")}.`
      : "Its database has no tables. Check the connection settings.";
  return new RowtrailError("UNKNOWN_TABLE", `No table of ${quote(group.source.name)} belongs to the group. ${advice}`);
}

/** Opens a group's source at one moment, and finds its tables. `stored` are the names of the pipelines with a history. */
export async function discoverGroup(
  group: GroupConfig,
  { stored, signal }: { stored: readonly string[]; signal: AbortSignal },
): Promise<Discovered> {
  const local = await localSources(group, signal);
  const placed = ({ schema, name }: TableId, home: string) => ({ schema, name, inDefaultSchema: schema === home });
  const listed = new Map<string, TableName>();
  function wanted(id: TableId, home: string): boolean {
    const table = placed(id, home);
    listed.set(memberName("", table), table);
    return belongsToGroup(group, table, local);
  }
  const moment = await openMoment(group.source, { wanted, tracked: reads(group, "tracked"), signal });
  try {
    const { defaultSchema } = moment;
    const seen = [...listed.values()];
    const idle = group.tables
      .map(({ pattern }) => pattern)
      .filter((each) => !seen.some((table) => matchesTable(each, table)));
    requireNamed(group, idle, seen, defaultSchema, stored);
    if (moment.tables.length === 0 && !stored.some((name) => name.startsWith(`${group.name}.`)))
      throw nothingFound(group, seen);
    const found = moment.tables.map((definition) => ({
      definition,
      table: { ...placed(definition, defaultSchema), key: definition.key },
    }));
    const configs = memberConfigs(
      group.beside,
      group,
      found.map(({ table }) => table),
      { local, stored },
    );
    const members = configs.flatMap((each, at) => (found[at] ? { ...found[at], config: each } : []));
    return { moment, members, idle };
  } catch (error) {
    await moment.close();
    throw error;
  }
}
