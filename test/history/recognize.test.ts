import { afterAll, beforeAll, expect, test } from "vitest";
import { cachedChunks, PRINT_BYTES } from "../../src/history/stage/fingerprints.js";
import { createRecognizer } from "../../src/history/stage/recognize.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { createProject } from "../support/project.js";

// Four spans, of which the last is a single chunk. A first load gives row n the version id n.
const [ROWS, CHUNK] = [62_000, 2_000];
const IDS = numbered(ROWS).map(({ id }) => id);

let project;
let p;
let history;
let basis;
let chunks;
let prints;
beforeAll(async () => {
  project = await createProject();
  p = await createPipeline(project, { from: "csv", staging: { chunkSize: CHUNK } });
  await p.sync(`id\n${IDS.join("\n")}\n`);
  history = await p.history();
  const cached = await project.store.sql`
    select basis, prints from rowtrail.chunks join rowtrail.fingerprints using (pipeline_id, digest) order by number`;
  [{ basis }] = cached;
  prints = Buffer.concat(cached.map((chunk) => chunk.prints));
  chunks = await cachedChunks(history.db, { pipelineId: history.pipelineId, number: 1 }, basis);
});
afterAll(() => project.close());

/** A negative id stands for a row whose print differs from that row's in one bit, of any word. */
function printOf(id) {
  const print = Buffer.from(prints.subarray((Math.abs(id) - 1) * PRINT_BYTES, Math.abs(id) * PRINT_BYTES));
  if (id < 0) print[4 * (-id % 4) + 3] ^= 0x80;
  return print;
}

/** Reads rows in some order, and gives the positions of those that weren't taken for what they are. */
async function mistaken(order) {
  const recognize = createRecognizer(history, chunks, basis);
  const found = [];
  for (let at = 0; at < order.length; at += CHUNK) {
    found.push(...(await recognize(Buffer.concat(order.slice(at, at + CHUNK).map(printOf)))));
  }
  return [...order.keys()].filter((at) => found[at] !== Math.max(order[at], 0));
}

test("in the same order, every unchanged row is recognised, and no changed one", async () => {
  // Each chunk has lost its first rows, so only its place can find it.
  const order = IDS.filter((id) => id % CHUNK > 10).map((id) => (id % 7 === 0 ? -id : id));
  expect(await mistaken(order)).toEqual([]);
});

test("a read that jumps ahead and back is followed by the chunks' first rows", async () => {
  const order = [IDS.slice(60_000), IDS.slice(0, 10_000), IDS.slice(40_000, 60_000), IDS.slice(10_000, 40_000)];
  expect(await mistaken(order.flat())).toEqual([]);
});

test("in another order, every row is recognised once the window has widened", async () => {
  const late = IDS.slice(40_000).filter((id) => id % CHUNK > 10);
  const shuffled = IDS.map((id) => ((id * 7_919) % ROWS) + 1).map((id) => (id % 7 === 0 ? -id : id));
  // The first slice is out of the window, and too early to widen it.
  expect(await mistaken([...late.slice(0, 2 * CHUNK), ...shuffled])).toEqual([...Array(CHUNK).keys()]);
});

test("new rows at the end don't widen the window", async () => {
  // Only a wider window could find these rows again.
  const early = IDS.slice(100, 1_100);
  const order = [...IDS, ...IDS.slice(0, 2 * CHUNK).map((id) => -id), ...early];
  expect(await mistaken(order)).toHaveLength(early.length);
});

test("a sync of unchanged rows parses none of them", async () => {
  const { sql } = project.store;
  const small = await createPipeline(project, {
    sourceConfig: { read: "full" },
    from: "csv",
    staging: { chunkSize: 2 },
  });
  await small.sync("id,v\n1,a\n2,a\n3,a\n");
  const cache = async () =>
    sql`select xmin::text from rowtrail.fingerprints where pipeline_id = ${await small.id()} order by digest`;
  const before = await cache();
  await small.sync();
  // A chunk's prints are written again as soon as one of its rows had to be parsed.
  expect([before.length, await cache()]).toEqual([2, before]);
});

test("chunks that have left the cache are passed over", async () => {
  await project.store.sql`
    delete from rowtrail.fingerprints where pipeline_id = ${history.pipelineId} and digest = ${chunks[1].digest}`;
  expect(await mistaken(IDS)).toEqual(IDS.slice(CHUNK, 2 * CHUNK).map((id) => id - 1));
});
