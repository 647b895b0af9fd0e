import { afterAll, beforeAll, describe } from "vitest";
import { restore } from "../../../src/audit/index.js";
import { mongodb } from "../../../src/connectors/mongodb/index.js";
import { reportOn } from "../../../src/runs/index.js";
import { createMongoDatabase, hasMongo, mongoSource, REPLICA_SET, STANDALONE, titleOf } from "../../support/mongodb.js";
import { createPipeline } from "../../support/pipeline.js";
import { createProject } from "../../support/project.js";

let collections = 0;

/** A file's suites share a project, and a database on each server. */
let project;
const databases = new Map();
afterAll(() => Promise.all([project?.close(), ...[...databases.values()].map(({ drop }) => drop())]));

function suite(server) {
  const m = {
    endpoint: (config, url = m.url) => ({ ...mongoSource("db", url), config, directory: "." }),
    source: (config, url) => mongodb.openSource(m.endpoint(config, url)),
    destination: (config, url) => mongodb.openDestination(m.endpoint(config, url)),
    async collection(documents = [], options = undefined) {
      const collection = await m.mongo.createCollection(`c${++collections}`, options);
      if (documents.length > 0) await collection.insertMany(documents);
      return collection;
    },
    fresh: () => m.mongo.collection(`c${++collections}`),
    /** `from` and `to` are collections, or what `createPipeline` takes. The gate is off. */
    pipeline: ({ from, to, sourceConfig, destinationConfig, ...settings }) =>
      createPipeline(m.project, {
        gate: { mode: "off" },
        sources: [mongoSource("mongo", m.url)],
        ...(from?.collectionName
          ? { source: "mongo", sourceConfig: { collection: from.collectionName, ...sourceConfig } }
          : { from }),
        ...(to?.collectionName
          ? { destination: "mongo", destinationConfig: { collection: to.collectionName, ...destinationConfig } }
          : { to }),
        ...settings,
      }),
    async restore(pipeline, snapshot) {
      const { store } = m.project;
      const report = await reportOn(store.sql, await restore(store, pipeline.config, { snapshot, by: "test" }));
      return report.status === "HELD" ? pipeline.approve(report) : report;
    },
  };
  beforeAll(async () => {
    project ??= await createProject();
    if (!databases.has(server)) databases.set(server, await createMongoDatabase(server));
    Object.assign(m, databases.get(server), { project });
  });
  return m;
}

export function on(server, title, tests) {
  describe.skipIf(!hasMongo(server))(`${title}: ${titleOf(server)}`, () => tests(suite(server)));
}

export function onBoth(title, tests) {
  for (const server of [REPLICA_SET, STANDALONE]) on(server, title, tests);
}

/** Each document's fields as the bytes that the server holds, so that no type can pass for another. */
export async function exactly(collection) {
  const { BSON } = await import("mongodb");
  const documents = await collection.find({}, { raw: true, sort: { _id: 1 } }).toArray();
  return documents.map((bytes) =>
    Object.fromEntries(
      [...BSON.onDemand.parseToElements(bytes)].map(([type, name, nameLength, start, length]) => [
        bytes.toString("utf8", name, name + nameLength),
        `${type} ${bytes.toString("hex", start, start + length)}`,
      ]),
    ),
  );
}

export const withoutIds = (collection, sort = { id: 1 }) =>
  collection.find({}, { projection: { _id: 0 }, sort }).toArray();
