import type { IncomingMessage, ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Viewer } from "../../app/index.js";
import { RowtrailError } from "../../base/index.js";
import { newestPosition } from "../../store/index.js";
import { renderMetrics } from "../../worker/index.js";
import type { Services } from "../context.js";
import { bodyTooLarge, refusalOf } from "../errors.js";
import { GRAPHIQL_PAGE, STRICT_POLICY, serveDashboard, servePage } from "./dashboard.js";
import { isExport, serveExport } from "./export.js";
import { goneSignal, refuse, send, sendJson } from "./respond.js";
import { type Site, targetOf, turnedAway } from "./site.js";

const HEALTH_TIMEOUT_MS = 3_000;

const HEADERS = {
  "Content-Security-Policy": STRICT_POLICY,
  "X-Content-Type-Options": "nosniff",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "same-origin",
  "Cache-Control": "no-store",
};

function requireViewer({ authenticate }: Site, { headers }: IncomingMessage): Viewer {
  const viewer = authenticate(headers.authorization);
  if (viewer) return viewer;
  const cause = headers.authorization === undefined ? "This needs a token." : "The server doesn't know that token.";
  throw new RowtrailError("UNAUTHENTICATED", `${cause} Send one of api.tokens as "Authorization: Bearer TOKEN".`);
}

function requireMethod({ method = "" }: IncomingMessage, response: ServerResponse, allowed: string[]): void {
  if (allowed.includes(method)) return;
  response.setHeader("Allow", allowed.join(", "));
  throw new RowtrailError("METHOD_NOT_ALLOWED", `Use ${allowed.join(" or ")} here.`);
}

async function serveGraphQL(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method, headers } = request;
  requireMethod(request, response, ["GET", "POST"]);
  if (method === "GET" && headers.accept?.includes("text/html")) {
    response.setHeader("Vary", "Accept");
    return servePage(response, site.dashboardDirectory, GRAPHIQL_PAGE);
  }
  const viewer = requireViewer(site, request);
  // A form on another site can post any type but this one without asking first.
  if (method === "POST" && !/^application\/json\s*(;|$)/i.test(headers["content-type"] ?? "")) {
    throw new RowtrailError("UNSUPPORTED_MEDIA_TYPE", 'Post JSON, with the header "Content-Type: application/json".');
  }
  const { bodyBytes, stalledExportMilliseconds } = site.services.limits;
  if (Number(headers["content-length"]) > bodyBytes) throw bodyTooLarge(bodyBytes);
  const gone = goneSignal(response);
  // A result that nobody takes would keep its memory from the others.
  response.setTimeout(stalledExportMilliseconds, () => response.headersSent && response.destroy());
  const caller = { viewer, gone, keepOpen: () => site.takeConnection(gone) };
  await site.graphql.handle(request, response, caller);
}

/** It needs no token, since probes have none, and so says no more than yes or no. */
async function serveHealth({ db }: Services, response: ServerResponse): Promise<void> {
  const answered = newestPosition(db).then(
    () => true,
    () => false,
  );
  const ready = await Promise.race([answered, sleep(HEALTH_TIMEOUT_MS, false, { ref: false })]);
  sendJson(response, ready ? 200 : 503, { status: ready ? "ok" : "store unavailable" });
}

async function route(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { services } = site;
  const reason = turnedAway(site, request);
  if (reason) throw new RowtrailError("FORBIDDEN", reason);
  const { path } = targetOf(request);
  if (path === "/graphql") return serveGraphQL(site, request, response);
  requireMethod(request, response, ["GET", "HEAD"]);
  if (path === "/health") return serveHealth(services, response);
  if (path === "/metrics") {
    const { contentType, body } = await renderMetrics(services.store, requireViewer(site, request).pipelines);
    return send(response, 200, contentType, body);
  }
  if (isExport(path)) return serveExport(site, requireViewer(site, request), request, response);
  // The pages hold no data, and have to load before they can ask for a token.
  return serveDashboard(response, site.dashboardDirectory, path);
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
