// Everything that V1 can say, in its program's spelling and in its manual's.
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { configJsonSchema } from "../../src/config/index.js";
import { connectors, openDestination, openDiffDestination, openSource } from "../../src/connectors/index.js";
import { load, problemsOf, withSource } from "./files.js";

const server = { host: "db", port: "1234", username: "ann", password: "secret", database: "app" };
const addresses = (...urls) => [server, ...urls.map((connection_string) => ({ connection_string, database: "app" }))];
const databases = (...urls) => addresses(...urls).map((settings) => ({ settings }));
const table = { table: "t", query: "select * from t" };
const addressed = { ...table, uniqueColumns: ["id"], skipColumns: ["a"] };
const sql = {
  source: addressed,
  destinations: [addressed, { table: "t", unique_columns: ["id"], skip_columns: ["a"] }],
  diff: { table: "diffs" },
};

const sheet = { sheet_name: "Staff", types: { id: "Int64", a: "Utf8", b: "Duration", c: "List", d: "Uint8" } };
const file = { path: "a.xml", encoding: "utf-8" };
const elements = {
  ...{ xpath: "./n:person", namespaces: { n: "urn:n" }, types: sheet.types, xsl: null },
  ...{ root_name: "staff", row_name: "person", unique_columns: ["id"] },
};
const collection = { collection: "c", filter: { a: { $gt: 1 } }, projection: { a: 1, _id: 0 } };

const api = (authentication) => ({
  settings: {
    ...{ base_url: "https://api.example", ignore_certificates: true, authentication },
    ...{ soft_delete: false, deleted_field: "deleted", deleted_value: "yes" },
  },
});
const request = (method, more = {}) => ({
  ...{ path: "/people", method, query: { a: "1" }, body_type: "application/json", return_type: "application/json" },
  response: { items: "data.items", length: "data.count" },
  ...more,
});
const pagination = {
  ...{ enabled: true, pageSize: 10, startPage: 0, pageQuery: "page", pageSizeQuery: "pageSize" },
  ...{ totalQuery: "page.count", totalQueryIn: "header", queryIn: "query" },
};
const sending = { body: { data: [] }, body_options: { accepts_multiple: false, object_path: "data.0" } };
const requests = {
  listRequest: request("POST", { body: { all: true }, pagination }),
  createRequest: request("POST", sending),
  updateRequest: request("PUT", sending),
  deleteRequest: request("DELETE", sending),
};
const oauth2_settings = {
  ...{ flow: "client_credentials", token_url: "https://id.example/token", token_body: { client_id: "a" } },
  ...{ token_path: "access_token", authorization_url: "https://id.example", valid_to_path: "expires" },
};

const objects = {
  ...{
    datamodel: "Person",
    oql_key: "SELECT Person",
    unique_columns: ["id"],
    comparison_columns: ["id", "a", "status"],
  },
  ...{
    link_columns: ["org_name"],
    skip_columns: ["a"],
    foreign_key_columns: ["org_id"],
    type_overrides: { a: "Utf8" },
  },
  soft_delete: { enabled: true, field: "status", active_value: "active", inactive_value: "inactive" },
};
const itop = {
  connections: [true, "false"].map((flag) => ({
    settings: {
      host: "itop.example",
      username: "a",
      password: "secret",
      verify_ssl: flag,
      skip_credentials_verification: flag,
    },
  })),
  source: objects,
  destinations: [objects],
};

const bare = { source: {}, destinations: [{}], diff: {} };
const TYPES = {
  Static: { connections: [{ static: [{ id: 1 }] }], ...bare },
  Faker: { connections: [{ faker: [{ id: 1 }] }], ...bare },
  Csv: { connections: [{ path: "a.csv", encoding: "utf-8" }], ...bare },
  Excel: { connections: [{ path: "a.xlsx" }], source: sheet, destinations: [sheet], diff: {} },
  Xml: { connections: [file, { settings: file }], source: elements, destinations: [elements], diff: {} },
  Postgresql: { connections: databases("postgresql://a:b@db/app", "postgresql+psycopg://a:b@db/app"), ...sql },
  Mysql: { connections: databases("mysql://a:b@db/app", "mysql+pymysql://a:b@db/app"), ...sql },
  Sqlserver: {
    connections: databases("mssql://a:b@db/app", "mssql+pyodbc://a:b@db/app?driver=ODBC+Driver+18+for+SQL+Server"),
    ...sql,
    source: { ...table, replace_empty_strings: false },
    destinations: [
      { ...addressed, replace_empty_strings: true, soft_delete: true, deleted_field: "gone", deleted_value: "1" },
    ],
  },
  Mongodb: {
    connections: databases("mongodb://a:b@db:27017"),
    source: { ...collection, uniqueFields: ["id"] },
    destinations: ["uniqueFields", "unique_fields"].map((name) => ({ ...collection, [name]: ["id"] })),
    diff: { collection: "diffs" },
  },
  Rest: {
    connections: [
      api({ basic: true, basic_user: "a", basic_pass: "secret" }),
      api({ bearer: true, bearer_token: "secret", bearer_prefix: "Token" }),
      api({ oauth2: true, oauth2_settings }),
    ],
    source: requests,
    destinations: [requests],
  },
  Itop: itop,
  itop,
};

const io = { inField: "a", outField: "b" };
const [fields, columns, moves] = [
  { inFields: ["a", "b"], outField: "c" },
  { columns: ["a"] },
  [{ from: "a", to: "b" }],
];
const search = { ...io, search: "a(b)", replace: "$1" };
const TRANSFORMERS = [
  ["strings.staticfield", { field: "a", value: "x" }],
  ["strings.set_default", { inField: "a", defaultValue: "x" }, { inField: "a", default: "x" }],
  ["strings.strip", { ...io, stripChars: " x" }],
  ["strings.lowercase", { ...io, inOutMap: { a: "b" } }, { inOutMap: { a: "b" } }],
  ["strings.uppercase", io, { inOutMap: { a: "b" } }],
  ["strings.match_contains", { ...io, match: "^a" }],
  ["strings.join", { ...fields, separator: "-" }],
  ["strings.join_listfield", { ...io, separator: "-" }],
  ["strings.split", { inField: "a", outFields: ["b", "c"], separator: "-" }],
  ["strings.split_into_listfield", { ...io, separator: "-" }],
  ["strings.quote", { ...io, quote: '"' }],
  ["strings.replace", search],
  ["strings.replace_all", search],
  ["strings.substring", { ...io, start: -2, length: 1 }],
  ["strings.add_prefix", { ...io, prefix: "x" }],
  ["strings.cast", io],
  ["strings.format", { ...io, format_string: "{value:04d}" }],
  ["strings.hash", { ...io, hashWhen: "any-value-is-populated" }, { ...fields, hashWhen: "all-values-are-populated" }],
  ["strings.to_object_id", { inField: "a" }],
  ["frames.filter", { filter: { a: 1, b: null }, reverse: true }],
  ["frames.conditional", { conditionField: "a", ifTrue: "b", ifFalse: 0, targetField: "c" }],
  ["frames.rename_columns", { columns: moves }, { columns: { a: "b" } }, { columns: [{ name: "full_name" }] }],
  ["frames.copy_columns", { columns: moves }],
  ["frames.drop_columns", columns],
  ["frames.project_columns", columns],
  ["structs.project_columns", columns],
  ["frames.distinct", columns],
  ["frames.extract_nested_rows", { iterField: "a", fieldMap: { b: "x.y" }, colMap: { c: "id" } }],
  ["frames.coalesce", { fields: ["a", "b"], outField: "c" }],
  ["frames.coalesce_if", { conditionField: "a", conditionValue: null, trueField: "b", falseField: "c", outField: "d" }],
  ["int.divide", { ...io, factor: 1024, inType: "Int64", outType: "Int32" }],
  ["int.fillna", { ...io, value: 1 }],
  ["int.fillNA", io],
  ["int.to_int64", io],
  ["int.parse", io],
  ["regex.replace", { ...io, query: "a", replace: "b", maxN: 2 }],
  ["regex.match_single", { ...io, query: "(a)" }],
  ["structs.staticfield", { field: "a", value: { b: [1] }, only_add_if_missing: true }],
  ["structs.jsonpath", { ...io, jsonPath: "$.a.*", defaultValue: 0 }, { ...io, path: "a.-1", defaultVal: "x" }],
  ["structs.compose_struct", { map: { x: "a" }, outField: "b" }],
  ["structs.compose_list_of_structs", { map: { x: "a" }, outField: "b" }],
  ["structs.list_columns_to_key_value_rows", { keyField: "k", listField: "v", objSource: "a" }],
  ["misc.sam_from_dn", io],
  ["misc.lookup", { ...io, mapping: { a: "b" }, caseInsensitive: false }],
  ["misc.guid_from_fields", { ...fields, separator: "-", namespace: "ours" }],
  ["itop.orgcode", { ...fields, toplevel: "Top" }, { ...fields, toplevel: null }],
  [
    "itop.orgtree",
    { treeFields: ["a"], toplevel: "Top", name_field: "n", path_field: "p", code_field: "c", parent_field: "up" },
  ],
  [
    "itop.relations",
    {
      field_relations: [
        {
          ...{ source_field: "org_id", source_comparison_field: "a", foreign_class_type: "Organization" },
          ...{ foreign_comparison_field: "code", use_like_operator: true },
        },
      ],
    },
  ],
].flatMap(([transformer, ...configs]) => configs.map((config) => ({ transformer, config })));

const COLUMN_TYPES = `Int8 Int16 Int32 Int64 UInt8 UInt16 UInt32 UInt64 Uint8 Float32 Float64 Utf8 String Boolean Date
  Datetime Time Duration Decimal Binary Struct Categorical Enum List Array Object`.split(/\s+/);

const fitsSchema = new Ajv({ strict: false }).compile(configJsonSchema(connectors));

async function loaded(config, env?) {
  const { pipelines } = await load(JSON.stringify(config), env);
  fitsSchema(config);
  expect(fitsSchema.errors).toBeNull();
  return pipelines;
}

const rows = { name: "rows", type: "Static", connection: { static: [] } };
const plain = { name: "", source: "rows", destination: "rows", sourceConfig: {}, destinationConfig: {} };

test.each(Object.entries(TYPES))("%s takes every setting, in every role", async (type, uses) => {
  const sources = uses.connections.map((connection, at) => ({ name: `s${at}`, type, connection }));
  const sync = sources.flatMap(({ name }) =>
    uses.destinations.map((destinationConfig, at) => ({
      ...{ name: `${name}-${at}`, source: name, sourceConfig: uses.source, destination: name, destinationConfig },
      comparisonColumns: { id: "Int64" },
      ...(uses.diff && { diff: { destination: { type, name, config: uses.diff } } }),
    })),
  );
  const pipelines = await loaded({ version: "V1", sources, sync });
  expect(pipelines).toHaveLength(sync.length);
  for (const { source, destination, diff } of pipelines) {
    openSource(source);
    if (uses.diff) openDiffDestination(diff.destination);
    const isAddressed = Object.keys(destination.config).some((key) => key.startsWith("unique"));
    if (isAddressed) expect(openDestination(destination).uniqueColumns).toEqual(["id"]);
    else openDestination(destination);
  }
});

test("every transformer is taken, in every list", async () => {
  const lists = ["source", "destination", "insertion", "deletion"].map((list) => [`${list}Transformers`, TRANSFORMERS]);
  const diff = { destination: { type: "Static", name: "rows", config: {} }, transformers: TRANSFORMERS };
  const sync = [{ ...plain, ...Object.fromEntries(lists), diff }];
  const [{ transformers }] = await loaded({ version: "V1", sources: [rows], sync });
  expect(Object.values(transformers)).toEqual(Array(5).fill(TRANSFORMERS));
});

describe("the file", () => {
  test.each(
    [
      COLUMN_TYPES.map((type, at) => ({ name: type, type, unique: at === 0 })),
      Object.fromEntries(COLUMN_TYPES.map((type) => [type, type])),
      COLUMN_TYPES.map((type) => ({ [type]: type })),
    ].map((form) => [form]),
  )("takes every type in each form of comparisonColumns (%#)", async (comparisonColumns) => {
    const [pipeline] = await loaded({
      configVersion: "V1",
      datasources: [rows],
      sync: [{ ...plain, comparisonColumns }],
    });
    expect(pipeline).toMatchObject({ key: ["Int8"], comparedColumns: COLUMN_TYPES });
  });

  test.each([[[rows]], [rows]])("takes its sources from a variable (%#)", async (sources) => {
    const env = { SOURCES: JSON.stringify(sources) };
    const [pipeline] = await loaded({ version: "V1", sourcesFromEnv: "SOURCES", sync: [plain] }, env);
    expect(pipeline.source.type).toBe("Static");
  });
});

test.each([
  ["{xsl: '<xsl:stylesheet/>'}", "Transform the file first, as with xsltproc"],
  ["{}, destination: a, destinationConfig: {xpath: '//row[a > 1]'}", "use frames.filter in destinationTransformers"],
  ["{}, destination: a, destinationConfig: {xpath: /a/b, row_name: c}", "must be b, as in xpath"],
])("what Xml can't do with %s is refused with a way out", async (settings, advice) => {
  expect(await problemsOf(withSource("Xml", "{path: a.xml}", settings))).toEqual([expect.stringContaining(advice)]);
});

test("a slip in Xml's connection is named", async () => {
  expect(await problemsOf(withSource("Xml", "{path: a.xml, encodng: utf-8}"))).toEqual([
    expect.stringContaining('Did you mean "encoding"?'),
  ]);
});
