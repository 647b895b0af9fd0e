// A server for the command line to go through.
import { mkdirSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { startWorker } from "../../src/worker/index.js";
import { recordingLogger } from "../support/server.js";
import { listen, start } from "./command.js";

export const tokenOf = (name) => `the-token-of-${name}`;
export const grant = (name, role = name, pipelines = undefined) => ({ name, role, token: tokenOf(name), pipelines });

export const workerFor = ({ store }, config) => startWorker({ store, config, logger: recordingLogger().logger });

/** Starts commands as on another machine: in a folder without a configuration, and with no way to the store. */
export function elsewhere(project, url, token) {
  const directory = join(project.directory, "elsewhere");
  mkdirSync(directory, { recursive: true });
  const place = { directory, env: { PATH: process.env.PATH, XDG_CONFIG_HOME: directory } };
  return (words, env = {}) => start(place, words, { ROWTRAIL_URL: url, ROWTRAIL_TOKEN: token ?? "", ...env });
}

/** A reverse proxy that serves `proxy.target` under /tools/rowtrail. */
export async function startProxy(target) {
  const PREFIX = "/tools/rowtrail";
  const handle = (incoming, response) => {
    const { method, headers, url } = incoming;
    proxy.paths.push(url);
    if (!url.startsWith(`${PREFIX}/`)) return response.writeHead(404).end("<h1>Not found</h1>");
    const outgoing = request(proxy.target + url.slice(PREFIX.length), { method, headers, agent: false }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers);
      answer.on("error", () => response.destroy());
      (proxy.pass ?? ((from, to) => from.pipe(to)))(answer, response);
    });
    outgoing.on("error", () =>
      response.headersSent ? response.destroy() : response.writeHead(502).end("Bad gateway"),
    );
    response.on("close", () => proxy.lingers || outgoing.destroy());
    incoming.pipe(outgoing);
  };
  const { server, port } = await listen(createServer(handle));
  const proxy = {
    url: `http://127.0.0.1:${port}${PREFIX}`,
    target,
    paths: [],
    /** Set it to do something else with a response's body than to pass it on. */
    pass: undefined,
    /** Set it to keep a request open after its client has left. */
    lingers: false,
    cut: () => server.closeAllConnections(),
    close: () => server.close().closeAllConnections(),
  };
  return proxy;
}
