import type { IncomingMessage, ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { RowtrailError } from "../../base/index.js";
import { newestPosition } from "../../store/index.js";
import { renderMetrics } from "../../worker/index.js";
import { bodyTooLarge, refusalOf } from "../errors.js";
import { dropPrefix } from "./address.js";
import { admit, callerOf, requireViewer } from "./callers.js";
import { isCommand, serveCommand } from "./commands.js";
import { GRAPHIQL_PAGE, STRICT_POLICY, serveDashboard, servePage } from "./dashboard.js";
import { isExport, serveExport } from "./export.js";
import { shareWithOrigin, turnedAway } from "./origins.js";
import { goneSignal, refuse, requireJson, send, sendJson } from "./respond.js";
import { serveAuthConfig, serveCallback, serveLogin, serveLogout } from "./sign-in.js";
import { type Site, targetOf } from "./site.js";

const HEALTH_TIMEOUT_MS = 3_000;

const HEADERS = {
  "Content-Security-Policy": STRICT_POLICY,
  "X-Content-Type-Options": "nosniff",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "same-origin",
  "Cache-Control": "no-store",
};

function requireMethod({ method = "" }: IncomingMessage, response: ServerResponse, allowed: string[]): void {
  if (allowed.includes(method)) return;
  response.setHeader("Allow", allowed.join(", "));
  throw new RowtrailError("METHOD_NOT_ALLOWED", `Use ${allowed.join(" or ")} here.`);
}

async function serveGraphQL(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method, headers } = request;
  if (method === "GET" && headers.accept?.includes("text/html")) {
    response.appendHeader("Vary", "Accept");
    return servePage(site, response, GRAPHIQL_PAGE);
  }
  const pass = await admit(site, request);
  if (method === "POST") requireJson(request);
  const { bodyBytes, stalledExportMilliseconds } = site.services.limits;
  if (Number(headers["content-length"]) > bodyBytes) throw bodyTooLarge(bodyBytes);
  const gone = goneSignal(response);
  // A result that nobody takes would keep its memory from the others.
  response.setTimeout(stalledExportMilliseconds, () => response.headersSent && response.destroy());
  // Only a subscription is cut when access ends. A mutation that was let in tells how it went.
  function keepOpen(): void {
    site.takeConnection(gone);
    site.auth.watch(pass, gone, () => response.destroy());
  }
  const caller = { ...callerOf(site, pass), gone, keepOpen };
  await site.graphql.handle(request, response, caller);
}

/** It needs no token, since probes have none, and so says no more than yes or no. */
async function serveHealth({ services }: Site, _request: IncomingMessage, response: ServerResponse): Promise<void> {
  const answered = newestPosition(services.db).then(
    () => true,
    () => false,
  );
  const ready = await Promise.race([answered, sleep(HEALTH_TIMEOUT_MS, false, { ref: false })]);
  sendJson(response, ready ? 200 : 503, { status: ready ? "ok" : "store unavailable" });
}

async function serveMetrics(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { pipelines } = await requireViewer(site, request, response);
  const { contentType, body } = await renderMetrics(site.services.store, site.services.config, pipelines);
  send(response, 200, contentType, body);
}

interface Route {
  methods: string[];
  /** Left out: the route's name is its path. */
  matches?(path: string): boolean;
  serve(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void>;
}

const READ = ["GET", "HEAD"];

/** The first that matches serves. Each has a rule in test/api/rules.ts. */
export const ROUTES: Record<string, Route> = {
  "/graphql": { methods: ["GET", "POST"], serve: serveGraphQL },
  "/health": { methods: READ, serve: serveHealth },
  "/metrics": { methods: READ, serve: serveMetrics },
  "/auth/config": { methods: READ, serve: serveAuthConfig },
  "/auth/login": { methods: ["GET"], serve: serveLogin },
  "/auth/callback": { methods: ["GET"], serve: serveCallback },
  "/auth/logout": { methods: ["POST"], serve: serveLogout },
  commands: { methods: ["POST"], matches: isCommand, serve: serveCommand },
  exports: { methods: READ, matches: isExport, serve: serveExport },
  // The pages hold no data, and have to load before they can ask who is there.
  pages: {
    methods: READ,
    matches: () => true,
    serve: (site, request, response) => serveDashboard(site, response, targetOf(request).path),
  },
};

async function route(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  dropPrefix(site, request);
  const reason = turnedAway(site, request);
  if (reason) throw new RowtrailError("FORBIDDEN", reason);
  if (shareWithOrigin(site, request, response)) return;
  const { path } = targetOf(request);
  for (const [name, { methods, matches, serve }] of Object.entries(ROUTES)) {
    if (!(matches ? matches(path) : path === name)) continue;
    requireMethod(request, response, methods);
    return serve(site, request, response);
  }
}

export async function handleRequest(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
  try {
    await route(site, request, response);
  } catch (error) {
    const { logger } = site.services;
    const refusal = refusalOf(error, logger);
    if (!response.headersSent) return refuse(response, refusal);
    logger.warn({ code: refusal.code }, `A response was cut short. ${refusal.message}`);
    response.destroy();
  }
}
