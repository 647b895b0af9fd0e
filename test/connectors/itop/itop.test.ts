// TEST_ITOP_URL=http://user:password@host runs these against a real iTop, in which they leave objects behind.

import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eraseRow, restore } from "../../../src/audit/index.js";
import { findPipeline } from "../../../src/history/index.js";
import { createPipeline, stats } from "../../support/pipeline.js";
import { createProject } from "../../support/project.js";
import { startItop } from "./server.js";

let project, itop;
beforeAll(async () => {
  const real = process.env.TEST_ITOP_URL && new URL(process.env.TEST_ITOP_URL);
  project = await createProject();
  itop = real
    ? { host: real.origin + real.pathname, username: real.username, password: decodeURIComponent(real.password) }
    : await startItop();
});
afterAll(async () => {
  itop.close?.();
  await project.close();
});

async function call(operation, type, more) {
  const json_data = JSON.stringify({
    operation: `core/${operation}`,
    class: type,
    comment: "test",
    output_fields: "id",
    ...more,
  });
  const body = new URLSearchParams({ auth_user: itop.username, auth_pwd: itop.password, json_data });
  const url = `${itop.host.replace(/\/$/, "")}/webservices/rest.php?version=1.3`;
  const { code, message, objects } = await (await fetch(url, { method: "POST", body })).json();
  if (code !== 0) throw new Error(message);
  return Object.values(objects ?? {}).map(({ fields }) => fields);
}
const create = async (type, fields) => (await call("create", type, { fields }))[0].id;
const get = async (type, where, fields) =>
  (await call("get", type, { key: `SELECT ${type} WHERE ${where}`, output_fields: fields })).sort((a, b) =>
    a.name < b.name ? -1 : 1,
  );

const source = (settings = {}, type = "Itop") => {
  const { host, username, password } = itop;
  return { name: "itop", type, connection: { settings: { host, username, password, settleSeconds: 0, ...settings } } };
};
const toItop = (destinationConfig, more) =>
  createPipeline(project, {
    sources: [source()],
    destination: "itop",
    destinationConfig,
    gate: { mode: "off" },
    ...more,
  });
const relation = (source_field, source_comparison_field, foreign_comparison_field, more) => ({
  transformer: "itop.relations",
  config: {
    field_relations: [
      { source_field, source_comparison_field, foreign_class_type: "Organization", foreign_comparison_field, ...more },
    ],
  },
});
const done = (...counts) => ({ status: "SUCCEEDED", error: null, stats: stats(...counts) });

/** An organization of the test's own, and settings for its servers. */
async function serversOfNewOrganization(more = {}) {
  const name = `O'Neil \\ "${randomUUID()}"`;
  const org_id = await create("Organization", { name });
  const config = {
    datamodel: "Server",
    oql_key: `SELECT Server WHERE org_id = ${org_id}`,
    unique_columns: ["name"],
    comparison_columns: ["nb_u", "purchase_date", "description", "status"],
    foreign_key_columns: ["org_id"],
    ...more,
  };
  return { name, org_id, config, servers: (fields) => get("Server", `org_id = ${org_id}`, `name,${fields}`) };
}

test("objects are created, updated, emptied and deleted, and a refused one stops no other", async () => {
  const { name, org_id, config, servers } = await serversOfNewOrganization({
    link_columns: ["organization_name"],
    skip_columns: ["description"],
  });
  const p = await toItop(config, {
    key: "name",
    insertionTransformers: [relation("org_id", "organization_name", "name")],
  });
  const row = (more) => ({
    organization_name: name,
    nb_u: 4,
    purchase_date: "2024-02-29",
    description: "Æ",
    status: null,
    ...more,
  });
  expect(await p.sync([row({ name: "a" }), row({ name: "b", status: "stock" })])).toMatchObject(done(2, 0, 0));
  expect(await p.sync()).toMatchObject(done(0, 0, 0));

  const injected = "x' OR name LIKE '%";
  const next = [
    row({ name: "c", organization_name: injected }),
    row({ name: "b", nb_u: null, purchase_date: null, description: "new", status: "stock" }),
  ];
  expect((await p.sync(next)).error).toMatch(/1 of 3 changes.* name="c": iTop answered "org_id: No item found/);
  expect(await servers("org_id,nb_u,purchase_date,description")).toEqual([
    { name: "b", org_id, nb_u: "", purchase_date: "", description: "Æ" },
  ]);
  expect(await p.sync(next.slice(1))).toMatchObject(done(0, 0, 0));
});

test("text in an external key is never run as a query", async () => {
  const { org_id, config, servers } = await serversOfNewOrganization({ comparison_columns: ["description"] });
  const p = await toItop(config, { key: "name" });
  const query = `SELECT Organization WHERE id = ${org_id}`;
  const { error } = await p.sync([
    { name: "a", org_id: query, description: "x" },
    { name: "b", org_id, description: query },
  ]);
  expect(error).toMatch(/name="a": column "org_id" is an external key/);
  expect(await servers("description")).toEqual([{ name: "b", description: query }]);
});

test("a tree of organizations finds its parents in any order, and soft delete marks and revives", async () => {
  const mark = randomUUID().slice(0, 8);
  const config = {
    datamodel: "Organization",
    oql_key: `SELECT Organization WHERE code LIKE '${mark}%'`,
    unique_columns: ["code"],
    comparison_columns: ["name"],
    foreign_key_columns: ["parent_id"],
    soft_delete: { enabled: true, active_value: "active" },
  };
  const steps = [relation("parent_id", "parent_code", "code")];
  const p = await toItop(config, { key: "code", sourceTransformers: steps });
  const org = (name, parent) => ({
    code: mark + name,
    name: `${mark} ${name}`,
    parent_code: parent ? mark + parent : null,
  });
  const tree = async () =>
    (await get("Organization", `code LIKE '${mark}%'`, "name,parent_name,status")).map((each) =>
      Object.values(each).join(" ").replaceAll(`${mark} `, ""),
    );
  const blind = await toItop(config, { key: "code", insertionTransformers: steps });
  expect((await blind.sync([org("a")])).error).toMatch(/"parent_code" is compared, and isn't read from iTop/);
  expect(await p.sync([org("c", "b"), org("b", "a"), org("a")])).toMatchObject(done(3, 0, 0));
  expect(await p.sync()).toMatchObject(done(0, 0, 0));
  expect(await p.sync([org("a"), org("c", "d"), org("d")])).toMatchObject(done(1, 1, 1));
  expect(await tree()).toEqual(["a  active", "b a inactive", "c d active", "d  active"]);
  expect(await p.sync([org("a"), org("b", "c"), org("c")])).toMatchObject(done(1, 1, 1));
  expect(await tree()).toEqual(["a  active", "b c active", "c  active", "d  inactive"]);
  await eraseRow(project.store, await findPipeline(project.store.sql, p.name), {
    key: `${mark}a`,
    reason: "Asked",
    by: "test",
    config: p.config,
  });
  expect(await tree()).toHaveLength(3);
});

test("a delete that takes other objects along needs cascades, and an adopted class can be put back", async () => {
  const { org_id, config, servers } = await serversOfNewOrganization({ comparison_columns: ["nb_u"] });
  const functionalci_id = await create("Server", { name: "a", org_id, nb_u: 2 });
  await create("lnkContactToFunctionalCI", {
    functionalci_id,
    contact_id: await create("Team", { name: "ops", org_id }),
  });
  const p = await toItop(config, { key: "name" });
  expect((await p.sync([{ name: "b", org_id, nb_u: 1 }])).error).toMatch(
    /name="a": .*1 object of lnkContactToFunctionalCI.* cascades/,
  );
  await p.configure({ destinationConfig: { ...config, cascades: ["lnkContactToFunctionalCI"] } });
  expect(await p.sync()).toMatchObject(done(0, 0, 1));
  const copies = await project.store.sql`
    select place, data::json ->> 'functionalci_id' as server from rowtrail.copies c join rowtrail.kept_rows on copy_id = id
    where c.pipeline_id = ${await p.id()} and cause = 'DELETED'`;
  expect([...copies]).toEqual([{ place: "lnkContactToFunctionalCI", server: functionalci_id }]);
  const { id: run } = await restore(project.store, p.config, { snapshot: 0, by: "test" });
  expect(await p.approve({ run })).toMatchObject(done(1, 0, 1));
  expect(await servers("nb_u")).toEqual([{ name: "a", nb_u: "2" }]);
});

test("an object whose unique_columns change, a relation among them, stays the same object", async () => {
  const { name, config, servers } = await serversOfNewOrganization({
    unique_columns: ["name", "org_id"],
    comparison_columns: ["description"],
    link_columns: ["organization_name"],
  });
  const p = await toItop(config, {
    key: "description",
    insertionTransformers: [relation("org_id", "organization_name", "name")],
  });
  const rows = (...names) => names.map((own, at) => ({ description: `row ${at}`, name: own, organization_name: name }));
  expect(await p.sync(rows("a", "b", "z"))).toMatchObject(done(3, 0, 0));
  const [first, second] = (await servers("id")).map(({ id }) => id);
  expect(await p.sync(rows("b", "c"))).toMatchObject(done(0, 2, 1));
  expect((await p.sync(rows("c", "c"))).error).toMatch(/another row has its new key values/);
  expect(await servers("id")).toEqual([
    { name: "b", id: first },
    { name: "c", id: second },
  ]);
});

test("as a source it gives the named attributes, typed and keyed, and says what is wrong", async () => {
  const { name, org_id, config } = await serversOfNewOrganization({
    comparison_columns: ["nb_u"],
    link_columns: ["organization_name"],
    type_overrides: { nb_u: "Int32" },
    soft_delete: { enabled: true, active_value: "production" },
  });
  await create("Server", { name: "a", org_id, nb_u: 2 });
  await create("Server", { name: "b", org_id });
  await create("Server", { name: "c", org_id, status: "obsolete" });
  const read = async (more, settings) => {
    const sources = [source(settings, "itop")];
    const p = await createPipeline(project, { sources, source: "itop", sourceConfig: { ...config, ...more } });
    return (await p.sync()).error ?? p.rows(1);
  };
  const own = { org_id, organization_name: name };
  expect(await read({}, { verify_ssl: "False" })).toEqual([
    { name: "a", nb_u: 2, ...own },
    { name: "b", nb_u: null, ...own },
  ]);
  expect(await read({}, { password: "not the password" })).toMatch(/refused the login/);
  expect(await read({}, { password: "not the password", skip_credentials_verification: "true" })).toMatch(
    /refused the request.*Invalid login/,
  );
  expect(await read({ link_columns: ["nope"] })).toMatch(/invalid attribute code 'nope'/);
  expect(await read({ oql_key: `SELECT Organization WHERE id = ${org_id}` })).toMatch(
    /selects objects of the class "Organization"/,
  );
  await expect(read({ oql_key: "SELECT Server WHERE status = 'production'" })).rejects.toThrow(
    /mentions soft_delete's field/,
  );
});
