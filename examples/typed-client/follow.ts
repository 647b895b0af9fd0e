// Appends each change that a pipeline delivers to a file, once, whenever this or the server is stopped:
//   node dist/follow.js http://127.0.0.1:4000 customers changes.jsonl
import { open } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { TypedDocumentNode } from "@graphql-typed-document-node/core";
import { type FormattedExecutionResult, print } from "graphql";
import { createClient } from "graphql-ws";
import { WebSocket } from "ws";
import { FeedDocument, FeedStartDocument, type FeedSubscription } from "./operations.generated.js";

type Delivered = FeedSubscription["deliveredChanges"];

const RECONNECT_MS = 1000;
const PASSING = ["STORE_UNAVAILABLE", "TOO_SLOW", "SERVER_BUSY"];
const TOKEN_REFUSED = 4403;

const [server, pipeline, path] = process.argv.slice(2);
if (!server || !pipeline || !path) stop("Usage: node dist/follow.js URL PIPELINE FILE");

const token = process.env.ROWTRAIL_TOKEN;
const client = createClient({
  url: `${server.replace(/^http/, "ws").replace(/\/$/, "")}/graphql`,
  webSocketImpl: WebSocket,
  connectionParams: token ? { authorization: `Bearer ${token}` } : {},
  // The library's own retries would subscribe again with the first cursor, and so repeat changes.
  retryAttempts: 0,
});

function stop(message: string): never {
  console.error(message);
  process.exit(1);
}

/** An operation's results. The document gives them, and the variables, their types. */
async function* results<Data, Variables>(document: TypedDocumentNode<Data, Variables>, variables: Variables & {}) {
  for await (const { data, errors } of client.iterate<Data>({ query: print(document), variables })) {
    if (errors || !data) throw errors;
    yield data;
  }
}

/** Each line has its cursor, so a change and the cursor are saved in one write. In a database, use one transaction. */
async function openFile() {
  const file = await open(path, "a+");
  const { size } = await file.stat();
  let [whole, last] = [0, ""];
  for await (const line of file.readLines({ start: 0, autoClose: false })) {
    const end = whole + Buffer.byteLength(line) + 1;
    if (end <= size) [whole, last] = [end, line];
  }
  // A crash may have left half a line.
  await file.truncate(whole);
  const saved: Delivered | undefined = last ? JSON.parse(last) : undefined;
  const save = (delivered: Delivered) =>
    file.appendFile(`${JSON.stringify(delivered)}\n`).catch((error: Error) => stop(error.message));
  return { cursor: saved?.cursor, save };
}

/** Without a cursor, a subscription would start now. */
async function startOfHistory(): Promise<string> {
  for await (const data of results(FeedStartDocument, { pipeline })) {
    const cursor = data.pipeline?.deliveredChanges.pageInfo.endCursor;
    if (cursor) return cursor;
  }
  return stop(`There is no pipeline "${pipeline}".`);
}

/** Waiting doesn't mend a refused token, or a cursor that has expired. */
function stopUnlessPassing(fault: unknown): void {
  const errors: FormattedExecutionResult["errors"] = Array.isArray(fault) ? fault : [];
  const lasting = errors.find(({ extensions }) => !PASSING.includes(String(extensions?.code)));
  if (lasting) stop(lasting.message);
  if (Object(fault).code === TOKEN_REFUSED) stop("The server refuses the token.");
}

let { cursor, save } = await openFile();
for (;;) {
  try {
    cursor ??= await startOfHistory();
    for await (const { deliveredChanges } of results(FeedDocument, { pipeline, after: cursor })) {
      await save(deliveredChanges);
      cursor = deliveredChanges.cursor;
      console.log(deliveredChanges.change.kind, JSON.stringify(deliveredChanges.change.key));
    }
  } catch (fault) {
    stopUnlessPassing(fault);
  }
  console.error("Not connected. Trying again…");
  await sleep(RECONNECT_MS);
}
