import { createClient } from "graphql-ws";
import { pino } from "pino";
import { WebSocket } from "ws";
import { startServer } from "../../src/api/index.js";
import { parseJson, stringifyJson } from "../../src/rows/index.js";

/** A logger that keeps its lines. */
export function recordingLogger() {
  const lines = [];
  return { lines, logger: pino({}, { write: (line) => lines.push(JSON.parse(line)) }) };
}

/** The results of a server-sent event stream. It throws if the stream is cut. */
async function* sentEvents(response) {
  let text = "";
  for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
    const messages = (text + piece).split("\n\n");
    text = messages.pop();
    for (const message of messages) {
      if (message.startsWith("event: next")) yield parseJson(message.slice(message.indexOf("data: ") + 6));
    }
  }
}

/** Clients of a server, with a token, a session's headers or neither. Numbers keep all their digits over HTTP. */
function clientsOf(url, credential, cleanups) {
  const authorization = typeof credential === "string" ? { authorization: `Bearer ${credential}` } : undefined;
  const session = authorization ? undefined : credential;
  const get = (path, options = {}) =>
    fetch(url + path, { ...options, headers: { ...authorization, ...session, ...options.headers } });
  const post = (query, variables, options = {}) =>
    get("/graphql", {
      method: "POST",
      body: stringifyJson({ query, variables }),
      ...options,
      headers: { "content-type": "application/json", ...options.headers },
    });
  const ask = async (query, variables) => parseJson(await (await post(query, variables)).text());
  function socket(options = {}) {
    const client = createClient({
      url: `${url.replace("http", "ws")}/graphql`,
      webSocketImpl: class extends WebSocket {
        constructor(address, protocol) {
          super(address, protocol, { headers: session });
        }
      },
      connectionParams: authorization,
      retryAttempts: 0,
      ...options,
    });
    cleanups.push(() => client.dispose());
    return client;
  }
  return {
    get,
    post,
    /** The whole result. */
    ask,
    /** The result's data. It throws if there are errors. */
    async data(query, variables) {
      const { data, errors } = await ask(query, variables);
      if (errors) throw new Error(JSON.stringify(errors));
      return data;
    },
    /** The code of the first error, if there is one. */
    code: async (query, variables) => (await ask(query, variables)).errors?.[0].extensions.code,
    socket,
    /** An operation's results over graphql-ws. */
    overWebSocket: (query, variables) => socket().iterate({ query, variables }),
    /** The same over server-sent events. */
    overEventStream(query, variables) {
      const stop = new AbortController();
      cleanups.push(() => stop.abort());
      const response = post(query, variables, { headers: { accept: "text/event-stream" }, signal: stop.signal });
      response.catch(() => {});
      return (async function* () {
        yield* sentEvents(await response);
      })();
    },
  };
}

/** A server on a free port, without a worker, for a project's store and a loaded configuration. */
export async function createServer(project, config, options = {}) {
  const { lines, logger } = recordingLogger();
  const server = await startServer({ store: project.store, config, logger, host: "127.0.0.1", port: 0, ...options });
  const cleanups = [];
  return {
    ...server,
    ...clientsOf(server.url, undefined, cleanups),
    log: lines,
    config,
    as: (credential) => clientsOf(server.url, credential, cleanups),
    /** Closes the server alone, as its clients would see it. */
    stop: server.close,
    async close() {
      await Promise.allSettled(cleanups.map((cleanup) => cleanup()));
      await server.close();
    },
  };
}
