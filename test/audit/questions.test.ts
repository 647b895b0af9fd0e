// Runs each query and command of docs/guides/answer-audit-questions.md on a shop with a past, and checks its answer.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { root } from "../../scripts/project.js";
import { rowtrail } from "../cli/command.js";
import { createGroup } from "../support/group.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { createServer } from "../support/server.js";

const questions = readFileSync(join(root, "docs/guides/answer-audit-questions.md"), "utf8")
  .split(/^## /m)
  .map((text) => ({
    title: text.split("\n")[0],
    command: /```sh\nrowtrail (.*?)(?: +#.*)?\n/.exec(text)?.[1],
    query: /```graphql\n(.*?)```/s.exec(text)?.[1],
  }))
  .filter(({ title }) => title.endsWith("?"));

const plans = (rows) => rows.map(({ id, plan }) => `${id} ${plan}`).sort();
const inState = ({ pipeline }) => pipeline.state.rows.nodes.map(({ data }) => data);
const changesOf = ({ pipeline }) => pipeline.rowEvents.nodes.map(({ change }) => change);
const fieldsOf = (changes) => changes.map(({ key, fields }) => [key.id, fields[0].before, fields[0].after]);
const named = ({ pipeline, kind }) => `${pipeline.name ?? pipeline} ${kind}`.replace("shop.", "");

/** By the question's first words: the answer, and how to read it from the query's data and from the command's lines. */
const ANSWERS = {
  "What did the table": [["42 gold", "43 free"], (data) => plans(inState(data)), plans],
  "What did the destination": [["42 free", "43 free"], (data) => plans(inState(data)), plans],
  "Which customers": [[[42, "gold", "silver"]], (data) => fieldsOf(changesOf(data)), fieldsOf],
  "Which invoices": [[[1, "900.00", "1000.01"]], (data) => fieldsOf(changesOf(data)), fieldsOf],
  "When did each cell": [
    { id: null, country: null, plan: "bob" },
    ({ pipeline }) =>
      Object.fromEntries(pipeline.state.row.blame.map((cell) => [cell.column, cell.delivery.decision.decidedBy])),
    ([{ cells }]) => Object.fromEntries(cells.map((cell) => [cell.column, cell.delivery.decision.decidedBy])),
  ],
  "What happened": [
    ["customers ADD", "customers UPDATE", "customers UPDATE", "invoices ADD", "invoices UPDATE", "lines ADD"],
    ({ pipeline }) => pipeline.rowHistory.nodes.map((node) => named({ ...node, ...node.change })).sort(),
    (lines) => lines.map(named).sort(),
  ],
  "What did this approver": [
    [["Not agreed", [43]]],
    ({ decisions }) => decisions.nodes.map(({ comment, changes }) => [comment, changes.nodes.map(({ key }) => key.id)]),
    (lines) => lines.map(({ comment, changes }) => [comment, changes.map(({ key }) => key.id)]),
  ],
  "How does my service": [
    [
      "customers ADD",
      "customers ADD",
      "customers UPDATE",
      "invoices ADD",
      "invoices ADD",
      "invoices UPDATE",
      "invoices UPDATE",
      "lines ADD",
      "lines ADD",
    ],
    (items) => items.map((node) => named({ ...node, ...node.change })).sort(),
    (lines) => lines.map(named).sort(),
  ],
};

describe.skipIf(!hasPostgres)("the page of audit questions", () => {
  let project;
  let server;
  /** The page's dates, as times of this story. */
  const times = {};
  async function mark(...dates) {
    await sleep(3);
    for (const date of dates) times[date] = new Date().toISOString();
    await sleep(3);
  }

  beforeAll(async () => {
    project = await createProject();
    const hold = { rules: [{ name: "plan", action: "hold", kinds: ["UPDATE"] }] };
    const shop = await createGroup(
      project,
      `create table customers (id int primary key, country text, plan text);
       create table invoices (id int primary key, customer int references customers, total numeric(8, 2));
       create table lines (id int primary key, invoice int references invoices);
       insert into customers values (42, 'Brazil', 'free'), (43, 'Chile', 'free');
       insert into invoices values (1, 42, 900), (2, 43, 900); insert into lines values (1, 1), (2, 2)`,
      { name: "shop", tables: ["*", { table: "customers", gate: hold }], staging: { retention: 1 } },
    );
    await shop.sync();
    await shop.sync("update customers set plan = 'gold' where id = 42");
    await mark("2026-03-31", "2026-04-01");
    const { tables } = await shop.sync(
      `update customers set plan = 'silver'; update invoices set total = 1000 + (2 - id) / 100.0`,
    );
    await shop.approve(tables[0], { by: "bob", only: { keys: ["42"] } });
    await mark("2026-05-01");
    await shop.reject(tables[0], { by: "ann", comment: "Not agreed" });
    await mark("2026-05-31", "2026-06-30");
    await shop.sync();
    server = await createServer(project, shop.all);
  });
  afterAll(async () => {
    await server.close();
    await project.close();
  });
  const dated = (text) => text.replace(/(2026-\d\d-\d\d)(T23:59:59Z)?/g, (_all, date) => times[date]);

  async function subscribed(query, count) {
    const { pipeline } = await server.data(
      '{ pipeline(name: "shop.lines") { deliveredChanges(first: 0) { pageInfo { endCursor } } } }',
    );
    const items = [];
    for await (const { data } of server.overWebSocket(query, { after: pipeline.deliveredChanges.pageInfo.endCursor })) {
      if (items.push(data.deliveredChanges) === count) break;
    }
    return items;
  }

  test("has an answer here for each", () => expect(questions).toHaveLength(Object.keys(ANSWERS).length));

  test.each(questions)("$title", async ({ title, command, query }) => {
    const [, [answer, ofData, ofLines]] = Object.entries(ANSWERS).find(([start]) => title.startsWith(start));
    const data = query.startsWith("subscription")
      ? await subscribed(query, answer.length)
      : await server.data(dated(query));
    expect(ofData(data)).toEqual(answer);
    const words = [...dated(command).matchAll(/"([^"]*)"|\S+/g)].map(([word, quoted]) => quoted ?? word);
    const { status, stderr, lines } = await rowtrail(project, [...words, "--json"]);
    expect([status, stderr]).toEqual([0, ""]);
    expect(ofLines(lines())).toEqual(answer);
  });
});
