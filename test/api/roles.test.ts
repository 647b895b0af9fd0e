// Every field, mutation, subscription and route, for tokens and for people, against rules.ts.
import { getNamedType, isInterfaceType, isIntrospectionType, isObjectType } from "graphql";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROUTES } from "../../src/api/http/routes.js";
import { ROLES } from "../../src/config/index.js";
import { createGroup } from "../support/group.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { createProvider } from "../support/provider.js";
import { createServer } from "../support/server.js";
import {
  guardOf,
  isEvent,
  isPaging,
  marked,
  markOf,
  reachableFrom,
  schema,
  selectionsOf,
  walk,
} from "./ruled-fields.js";
import {
  ANYONE,
  FIELDS,
  GUARDS,
  MUTATIONS,
  READERS,
  RESULT_FIELDS,
  ROUTE_RULES,
  ROW_FIELDS,
  SUBSCRIPTIONS,
} from "./rules.js";

const PRIVATE = "Private";
const HOLD_EDITS = { rules: [{ name: "edits", action: "hold", kinds: ["UPDATE"] }] };
/** A pipeline, a group and one of its tables, each with a run that left nothing to decide or undo. */
const subjects = [];
const EVERYWHERE = { name: "" };
const callers = [];
let [project, provider, server, admin, other] = [];

async function addPipeline() {
  const pipeline = await createPipeline(project, {
    key: "id",
    to: "json",
    gate: HOLD_EDITS,
    schedule: { cron: "0 0 1 1 *" },
    staging: { keep: { daily: 1 } },
  });
  const rows = (name, more) => [1, 2, 3].map((id) => ({ id, name: `${PRIVATE} ${name}`, ...more }));
  project.write(`${pipeline.name}_out.json`, JSON.stringify(rows("found")));
  await pipeline.approve(await pipeline.sync(rows("ash")));
  const { run } = await pipeline.sync();
  await pipeline.sync([{ id: PRIVATE }, { id: PRIVATE }]);
  const held = await pipeline.sync(rows("elm", { added: 1 }));
  await pipeline.reject(held, { only: { keys: [2] }, comment: `${PRIVATE} is wrong` });
  subjects.push({ name: pipeline.name, type: "Pipeline", run });
  return pipeline;
}

async function addGroup() {
  const tables = `create table a (id int primary key, name text); create table b (id int primary key references a);
    insert into a values (1, '${PRIVATE}'); insert into b values (1)`;
  const group = await createGroup(project, tables, { gate: { ...HOLD_EDITS, approvals: 2 } });
  await group.sync();
  const quiet = await group.sync();
  const held = await group.sync(`update a set name = '${PRIVATE} too'`);
  await group.approve(held, { byId: "reviewer" });
  subjects.push(
    { name: group.name, type: "Group", run: quiet.run },
    { name: `${group.name}.a`, type: "Pipeline", run: group.of(quiet, "a").run, group: group.name },
  );
  return group;
}

/** Each role on everything, an admin of each part, and people whose roles differ from one part to the next. */
function grantLists() {
  const [pipeline, group = other.name, table = other.name] = subjects.map(({ name }) => name);
  const on = (role, name) => ({ role, pipelines: [name] });
  return [
    ...ROLES.map((role) => [{ role }]),
    ...[other.name, group, table].map((name) => [on("admin", name)]),
    [
      { role: "monitor" },
      on("approver", pipeline),
      on("operator", pipeline),
      on("reader", table),
      on("admin", other.name),
    ],
    [on("monitor", pipeline), on("approver", group), on("admin", other.name)],
    [on("reader", group), on("admin", table)],
  ];
}

beforeAll(async () => {
  [project, provider] = await Promise.all([createProject(), createProvider()]);
  const pipeline = await addPipeline();
  other = await createPipeline(project, { key: "id" });
  await other.sync([{ id: 1 }]);
  const groups = hasPostgres ? [(await addGroup()).config] : [];
  const lists = grantLists().map((grants, at) => ({ grants, name: `n${at}`, token: `token-number-${at}` }));
  const tokens = lists.flatMap(({ grants, ...token }) => (grants.length === 1 ? { ...token, ...grants[0] } : []));
  const roles = lists.flatMap(({ grants, name }) =>
    grants.map((grant) => ({ claim: "groups", value: name, ...grant })),
  );
  const { directory, configPath: path } = project;
  const api = { tokens, oidc: provider.settings({ roles }) };
  project.write("index.html", "page");
  server = await createServer(
    project,
    { path, directory, pipelines: [pipeline.config, other.config], groups, order: [], api },
    {
      dashboardDirectory: directory,
      limits: { cost: Number.POSITIVE_INFINITY, documentFields: 10_000, cachedQueryCharacters: 1e6 },
    },
  );
  for (const [at, { grants, name, token }] of lists.entries()) {
    const add = (kind, credential) =>
      callers.push({ grants, label: `${kind} ${JSON.stringify(grants)}`, ...server.as(credential) });
    provider.people[name] = { groups: [name] };
    if (grants.length === 1) add("token", token);
    if (at % 2 === 0) add("session", await provider.signIn(server.url, name));
    else add("access token", await provider.accessToken(name));
  }
  admin = server.as(tokens.find(({ role }) => role === "admin").token);
  await admin.data(`mutation {
    pinSnapshot(pipeline: "${pipeline.name}", snapshot: 1, label: "${PRIVATE}") { __typename }
    eraseRow(pipeline: "${pipeline.name}", key: 3, reason: "${PRIVATE} asked", keepDestination: true) { __typename } }`);
});

afterAll(async () => {
  await server.close();
  await Promise.all([provider.close(), project.close()]);
});

/** For the long queries, a token and a person with the same role on everything take turns, except in a soak run. */
const callersOn = (subject) =>
  callers.filter(
    (_caller, at) => process.env.PROPERTY_RUNS || at >= 2 * ROLES.length || (at + subjects.indexOf(subject)) % 2 === 1,
  );

/** Whether one of a caller's grants has one of some roles on a subject, or else anywhere. */
const holds = ({ grants }, roles, subject) =>
  grants.some(
    ({ role, pipelines }) =>
      roles.includes(role) &&
      (!subject || !pipelines || pipelines.some((name) => [subject.name, subject.group].includes(name))),
  );

/** The code with which a caller is refused, if they are. What they can't see doesn't exist. */
function refusalOf(caller, { roles, args = "", whole }, subject) {
  if (!holds(caller, roles, subject === EVERYWHERE ? subject : undefined)) return "FORBIDDEN";
  if (!holds(caller, ANYONE, subject)) return args.includes("RUN") ? "RUN_NOT_FOUND" : "PIPELINE_NOT_FOUND";
  return holds(caller, roles, whole && subject.group ? { name: subject.group } : subject) ? undefined : "FORBIDDEN";
}

const filled = (text, values) => text.replace(/\b[A-Z]{3,}\b/g, (word) => JSON.stringify(values[word.toLowerCase()]));
const rootOf = ({ type, name }) => `${type.toLowerCase()}(name: "${name}")`;

async function first(results) {
  const { value } = await results.next();
  await results.return();
  return value;
}

test("every field and route has a rule in rules.ts, and rows lie only behind those that are marked", () => {
  const named = (rules) => Object.keys(rules).join(" ");
  const all = {
    ...FIELDS,
    ...ROW_FIELDS,
    ...RESULT_FIELDS,
    Mutation: named(MUTATIONS),
    Subscription: named(SUBSCRIPTIONS),
  };
  const ruled = Object.entries(all).flatMap(([type, fields]) =>
    marked(fields).map((each) => `${type}.${each.replace(/^\W/, "")}`),
  );
  const present = Object.values(schema.getTypeMap())
    .filter((type) => (isObjectType(type) || isInterfaceType(type)) && !isIntrospectionType(type))
    .flatMap((type) => {
      const given = isPaging(type.name)
        ? ["edges", "nodes", "pageInfo", "cursor", "node"]
        : marked(isEvent(type.name) ? FIELDS.PipelineEvent : "");
      return Object.keys(type.getFields()).flatMap((name) => (given.includes(name) ? [] : `${type.name}.${name}`));
    });
  expect(present.sort()).toEqual(ruled.sort());
  expect(Object.keys(ROUTES).sort()).toEqual(Object.keys(ROUTE_RULES).sort());
  const openIn = (root, rules) =>
    Object.values(root.getFields())
      .filter(({ name }) => rules[name].roles.some((role) => !READERS.includes(role)))
      .map(({ type }) => getNamedType(type).name);
  const open = [...openIn(schema.getSubscriptionType(), SUBSCRIPTIONS), ...openIn(schema.getMutationType(), MUTATIONS)];
  expect([...reachableFrom(["Query", ...open])].filter((type) => type in ROW_FIELDS)).toEqual([]);
  expect([...reachableFrom(["Query", "Subscription"])].filter((type) => type in RESULT_FIELDS)).toEqual([]);
});

test("each field gives each caller what its rule says", async () => {
  const tried = new Set();
  for (const subject of subjects) {
    const query = `{ it: ${rootOf(subject)} ${selectionsOf(subject.type).open} }`;
    const { it: full } = await admin.data(query);
    for (const caller of callersOn(subject)) {
      const { it } = await caller.data(query);
      const label = `${caller.label} on ${subject.name}`;
      expect(it === null, label).toBe(!holds(caller, ANYONE, subject));
      if (it === null) continue;
      const [reads, seesGroup] = [holds(caller, READERS, subject), holds(caller, ANYONE, { name: subject.group })];
      const wrong = [];
      walk(full, it, (type, name, whole, got) => {
        const mark = markOf(type, name);
        tried.add(`${type}.${name}`);
        if (mark === "~" || (mark === "?" && !reads)) return false;
        const expected = mark === "^" && !seesGroup ? null : whole;
        if ([expected].flat()[0]?.__typename && got?.length === expected.length) return true;
        if (JSON.stringify(got) !== JSON.stringify(expected)) wrong.push({ type, name, expected, got });
        return false;
      });
      expect(wrong, label).toEqual([]);
      if (!reads) expect(JSON.stringify(it), label).not.toContain(PRIVATE);
    }
  }
  // Some events take a crash or a year to bring about. The roots have tests of their own below.
  const untried = Object.entries(FIELDS)
    .filter(([type]) => !["Query", "Viewer", "PipelineEvent"].includes(type) && !isEvent(type))
    .flatMap(([type, fields]) =>
      marked(fields).flatMap((each) => (each[0] in GUARDS ? [] : `${type}.${each.replace(/^\W/, "")}`)),
    )
    .filter((field) => !tried.has(field) && (hasPostgres || !/^(Group|PartialApproval|TableReference)/.test(field)));
  expect(untried).toEqual([]);
});

test("each guarded field is refused to exactly those who lack the role on that pipeline", async () => {
  const refused = new Set(["Query.rowEvents"]);
  for (const subject of subjects) {
    const guarded = [...selectionsOf(subject.type).guarded];
    const query = `{ ${guarded.map(([, selection], at) => `f${at}: ${rootOf(subject)} { ${selection} }`).join(" ")} }`;
    const failures = async (caller) => {
      const { errors = [] } = await caller.ask(query);
      return [
        ...new Set(errors.map(({ path, extensions }) => `${guarded[path[0].slice(1)][0]} ${extensions.code}`)),
      ].sort();
    };
    const ofMonitor = await failures(callers[0]);
    for (const failure of ofMonitor) refused.add(failure.replace(" FORBIDDEN", ""));
    for (const caller of callersOn(subject).filter((each) => holds(each, ANYONE, subject))) {
      const isRefused = (failure) => !holds(caller, guardOf(failure.split(" ")[0]), subject);
      expect(await failures(caller), `${caller.label} on ${subject.name}`).toEqual(ofMonitor.filter(isRefused));
    }
  }
  const ruled = Object.entries(FIELDS).flatMap(([type, fields]) =>
    marked(fields).flatMap((each) => (each[0] in GUARDS ? `${type}.${each.slice(1)}` : [])),
  );
  expect([...refused].sort()).toEqual(ruled.sort());
});

test("what is asked of all pipelines has each caller's, and each is told what they may do there", async () => {
  const tables = subjects.filter(({ type }) => type === "Pipeline");
  const lists = `{ pipelines { name permissions } groups { name permissions } viewer { permissions }
    decisions(first: 200) { nodes { pipeline { name } } } ${subjects.map(({ run }, at) => `r${at}: run(id: "${run}") { id }`)} }`;
  const roles = {
    READ_ROWS: READERS,
    OPERATE: ["operator", "admin"],
    DECIDE: ["approver", "admin"],
    ADMINISTER: ["admin"],
  };
  for (const caller of callers) {
    const permissionsOn = (subject) => Object.keys(roles).filter((each) => holds(caller, roles[each], subject));
    const among = ({ nodes }) => tables.filter(({ name }) => nodes.some(({ pipeline }) => pipeline.name === name));
    const found = await caller.data(lists);
    expect(found.viewer.permissions, caller.label).toEqual(permissionsOn());
    for (const [at, subject] of subjects.entries()) {
      const listed = [...found.pipelines, ...found.groups].find(({ name }) => name === subject.name);
      expect([listed?.permissions, found[`r${at}`]], `${caller.label} on ${subject.name}`).toEqual(
        holds(caller, ANYONE, subject) ? [permissionsOn(subject), { id: subject.run }] : [undefined, null],
      );
    }
    expect(among(found.decisions), caller.label).toEqual(tables.filter((each) => holds(caller, ANYONE, each)));
    const { data, errors } = await caller.ask("{ rowEvents(first: 200) { nodes { pipeline { name } } } }");
    expect(errors?.[0].extensions.code ?? among(data.rowEvents), caller.label).toEqual(
      holds(caller, READERS) ? tables.filter((each) => holds(caller, READERS, each)) : "FORBIDDEN",
    );
  }
});

test("each route answers exactly its roles", async () => {
  const strangers = [server, server.as("not-a-token")].map((client) => ({ ...client, label: "a stranger" }));
  const statuses = { FORBIDDEN: 403, PIPELINE_NOT_FOUND: 404 };
  for (const [name, { roles, paths = [name], status = 200, request }] of Object.entries(ROUTE_RULES)) {
    for (const path of paths) {
      for (const subject of path.includes("NAME") ? subjects.filter(({ type }) => type === "Pipeline") : [undefined]) {
        for (const caller of [...strangers, ...callers]) {
          const refusal = roles && (caller.grants ? statuses[refusalOf(caller, { roles }, subject)] : 401);
          const response = await caller.get(path.replace("NAME", subject?.name), { redirect: "manual", ...request });
          await response.arrayBuffer();
          expect(response.status, `${caller.label} ${response.url}`).toBe(refusal ?? status);
        }
      }
    }
  }
});

test("each subscription serves exactly its roles, over WebSockets and server-sent events", async () => {
  const start = "(first: 0) { pageInfo { endCursor } }";
  const { pipeline } = await admin.data(`{ ${rootOf(subjects[0])} { events ${start} deliveredChanges ${start} } }`);
  const [events, deliveries] = Object.values(pipeline).map(({ pageInfo }) => pageInfo.endCursor);
  const sockets = callers.map((caller) => caller.socket({ lazy: false }));
  for (const [name, rule] of Object.entries(SUBSCRIPTIONS)) {
    for (const [place, subject] of subjects.entries()) {
      const query = `subscription { ${name}(${filled(rule.args, { ...subject, events, deliveries })}) { __typename } }`;
      for (const [at, caller] of callers.entries()) {
        const streams = [sockets[at].iterate({ query }), ...(place === 0 ? [caller.overEventStream(query)] : [])];
        for (const { data, errors } of await Promise.all(streams.map(first))) {
          expect(errors?.[0].extensions.code ?? Object.keys(data), `${caller.label} ${query}`).toEqual(
            refusalOf(caller, rule, subject) ?? [name],
          );
        }
      }
      for (const stranger of [server, server.as("not-a-token")]) {
        await expect(stranger.overWebSocket(query).next()).rejects.toMatchObject({ code: 4403 });
        expect((await stranger.post(query, {}, { headers: { accept: "text/event-stream" } })).status).toBe(401);
      }
    }
  }
});

test("each mutation serves exactly its roles, over HTTP and WebSockets", async () => {
  const sockets = callers.map((caller) => caller.socket({ lazy: false }));
  // They share a request, apart from the one whose refusal would take the others' results with it.
  const { verify, ...others } = MUTATIONS;
  for (const batch of [{ verify }, others]) {
    for (const [place, subject] of subjects.entries()) {
      const rules = Object.entries(batch).filter(([, { args }]) => args || place === 0);
      const fields = rules.map(([name, { args }]) => {
        const selection = name === "verify" ? "intact" : "userErrors { code }";
        return `${name}${args ? `(${filled(args, subject)})` : ""} { ${selection} }`;
      });
      const query = `mutation { ${fields.join(" ")} }`;
      const codesOf = ({ data, errors }) =>
        rules.map(([name]) => `${name} ${errors?.[0].extensions.code ?? data[name].userErrors?.[0]?.code ?? "DONE"}`);
      const allowed = codesOf(await admin.ask(query));
      expect(`${allowed}`).not.toMatch(/FORBIDDEN|(PIPELINE|RUN)_NOT_FOUND|BAD_REQUEST|GRAPHQL|INTERNAL/);
      for (const [at, caller] of callers.entries()) {
        const expected = rules.map(([name, rule], index) => {
          const refusal = refusalOf(caller, rule, rule.args ? subject : EVERYWHERE);
          return refusal ? `${name} ${refusal}` : allowed[index];
        });
        const results = [
          await caller.ask(query),
          ...(place === 0 ? [await first(sockets[at].iterate({ query }))] : []),
        ];
        for (const result of results) expect(codesOf(result), `${caller.label} on ${subject.name}`).toEqual(expected);
      }
      expect(await server.code(query)).toBe("UNAUTHENTICATED");
    }
  }
});
