// Prints a row's history, and then the gate's decisions as they are made, one JSON value a line:
//   node examples/client.js http://127.0.0.1:4000 customers 42
// If the server has tokens, put one in ROWTRAIL_TOKEN.
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "graphql-ws";
import { WebSocket } from "ws";

const HISTORY = `query ($pipeline: String!, $key: RowKey!, $after: String) {
  pipeline(name: $pipeline) {
    rowHistory(key: $key, after: $after) {
      nodes { at change { kind fields { column before after } } outcome { state decision { decidedBy comment } } }
      pageInfo { hasNextPage endCursor }
    }
  }
}`;
const START = `query ($pipeline: String!) {
  pipeline(name: $pipeline) {
    decisions(first: 1) { nodes { cursor } }
    events(first: 1) { pageInfo { endCursor } }
  }
}`;
const DECISIONS = `subscription ($pipeline: String!, $after: String) {
  gateDecisions(pipeline: $pipeline, after: $after) {
    cursor at verdict decidedBy comment stats { inserts updates deletes }
  }
}`;
const RECONNECT_MS = 1000;

const [server, pipeline, key] = process.argv.slice(2);
const credentials = process.env.ROWTRAIL_TOKEN ? { authorization: `Bearer ${process.env.ROWTRAIL_TOKEN}` } : {};
const describe = (errors) => errors.map(({ message }) => message).join("\n");

async function askPipeline(query, variables) {
  const response = await fetch(new URL("/graphql", server), {
    method: "POST",
    headers: { "content-type": "application/json", ...credentials },
    body: JSON.stringify({ query, variables: { pipeline, ...variables } }),
  });
  const { data, errors } = await response.json();
  if (errors) throw new Error(describe(errors));
  if (!data.pipeline) throw new Error(`There is no pipeline "${pipeline}".`);
  return data.pipeline;
}

async function* rowHistory() {
  for (let page = { hasNextPage: true }; page.hasNextPage; ) {
    // A key is a value or an object. A number stays a string, so that a long one keeps its digits.
    const variables = { key: key.startsWith("{") ? JSON.parse(key) : key, after: page.endCursor };
    const { nodes, pageInfo } = (await askPipeline(HISTORY, variables)).rowHistory;
    yield* nodes;
    page = pageInfo;
  }
}

/** Without a cursor to start from, a connection that is lost before the first decision would leave a gap. */
async function presentCursor() {
  const { decisions, events } = await askPipeline(START);
  return decisions.nodes[0]?.cursor ?? events.pageInfo.endCursor;
}

async function* decisionsAfter(after) {
  const url = new URL("/graphql", server.replace(/^http/, "ws")).href;
  // The library's own retries would subscribe again with the first cursor, and so repeat decisions.
  const client = createClient({ url, webSocketImpl: WebSocket, connectionParams: credentials, retryAttempts: 0 });
  for (;;) {
    try {
      for await (const { data, errors } of client.iterate({ query: DECISIONS, variables: { pipeline, after } })) {
        if (errors) throw errors;
        yield data.gateDecisions;
        after = data.gateDecisions.cursor;
      }
    } catch (fault) {
      // Waiting doesn't mend a refused token or cursor.
      if (fault.code === 4403) throw new Error("The server refuses the token.");
      if (fault[0]?.extensions?.code === "BAD_CURSOR") throw new Error(describe(fault));
    }
    console.error("Not connected. Trying again…");
    await sleep(RECONNECT_MS);
  }
}

try {
  if (key === undefined) throw new Error("Usage: node client.js URL PIPELINE KEY");
  const cursor = await presentCursor();
  for await (const event of rowHistory()) console.log(JSON.stringify(event));
  console.error("Following the gate's decisions. Press Ctrl-C to stop.");
  for await (const decision of decisionsAfter(cursor)) console.log(JSON.stringify(decision));
} catch (error) {
  console.error(error.cause?.message || error.message);
  process.exitCode = 1;
}
