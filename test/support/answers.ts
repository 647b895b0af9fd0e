// All that a store shows, for tests that it stays the same.
import { buildSchema, getNamedType, isInterfaceType, isLeafType, isRequiredArgument } from "graphql";
import { printedSchema } from "../../src/api/index.js";
import { listTables } from "../../src/store/index.js";
import { createServer } from "./server.js";

/** No event gives these: caches, and the state of work that is under way. docs/reference/audit.md lists them. */
export const CACHES =
  `checkpoints cursors draft_copies draft_groups fingerprints leases live_progress new_keys prune_marks
  read_cursors refusals reloads replaced_entries sendings sessions slots timers totals witnesses zones`.split(/\s+/);

/** Each of these is selected whole in its own list, and elsewhere by what names it. */
const NAMED_BY = {
  Pipeline: "name",
  Group: "name",
  Run: "id",
  GroupRun: "id",
  Snapshot: "number",
  Row: "key",
  GateDecision: "id",
};
const isHome = (type, path) =>
  type.name === "GateDecision" ? /\.runs\.nodes\.decisions$|^\.decisions\.nodes$/.test(path) : path.endsWith(".nodes");
/** These only repeat the blame of the changed snapshots' rows. */
const REPEATED =
  /^\.(snapshots|changedSnapshots)\.nodes\.chunks\.nodes\.rows\.nodes\.blame$|^\.snapshots\.nodes\.rows\.nodes\.blame$/;

/** Every field that needs no argument. */
function selectionOf(schema, type, path = "") {
  if (isLeafType(type)) return "";
  if (path && NAMED_BY[type.name] && !isHome(type, path)) return `{ ${NAMED_BY[type.name]} }`;
  const inherited = (type.getInterfaces()[0] ?? { getFields: () => ({}) }).getFields();
  const fields = Object.values(type.getFields())
    .filter(({ name, args }) => name !== "edges" && !(name in inherited) && !args.some(isRequiredArgument))
    .filter(({ name }) => !REPEATED.test(`${path}.${name}`))
    .map(({ name, args, type: result }) => {
      const page = args.some((arg) => arg.name === "first") ? "(first: 1000)" : "";
      return `${name}${page} ${selectionOf(schema, getNamedType(result), `${path}.${name}`)}`;
    });
  const kinds = isInterfaceType(type) ? schema.getPossibleTypes(type) : [];
  return `{ __typename ${[...fields, ...kinds.map((kind) => `... on ${kind.name} ${selectionOf(schema, kind, path)}`)].join(" ")} }`;
}

/** What the API says of configured pipelines, or with `all` of every pipeline and group in the store. */
export async function everyAnswer(project, configs, all = false) {
  const schema = buildSchema(printedSchema());
  const everything = selectionOf(schema, schema.getType("Pipeline"));
  const config = {
    path: project.configPath,
    directory: project.directory,
    pipelines: configs,
    groups: [],
    order: [],
    api: { tokens: [] },
  };
  const server = await createServer(project, config, {
    limits: { cost: Number.POSITIVE_INFINITY, documentFields: 10_000, readMilliseconds: 600_000 },
  });
  try {
    if (all)
      return await Promise.all(
        [`pipelines ${everything}`, `groups ${selectionOf(schema, schema.getType("Group"))}`].map((root) =>
          server.data(`{ ${root} }`),
        ),
      );
    const answers = [];
    for (const { name } of configs) {
      answers.push(
        (await server.data(`query ($name: String!) { pipeline(name: $name) ${everything} }`, { name })).pipeline,
      );
    }
    return answers;
  } catch (error) {
    throw new Error(JSON.stringify(server.log.filter(({ level }) => level >= 50)), { cause: error });
  } finally {
    await server.close();
  }
}

/** The rows of the views, and of every table but the caches, each as sorted lines of JSON. */
export async function contentsOf({ sql }) {
  const views = await sql`select viewname as name from pg_views where schemaname = 'rowtrail'`;
  const contents = {};
  for (const { name } of [...(await listTables(sql)), ...views].filter(({ name }) => !CACHES.includes(name))) {
    contents[name] = (await sql.unsafe(`select * from rowtrail.${name}`)).map((row) => JSON.stringify(row)).sort();
  }
  return contents;
}
