import { readFile } from "node:fs/promises";
import type { ServerResponse } from "node:http";
import { extname, join } from "node:path";
import { codeOf, RowtrailError } from "../../base/index.js";
import { publicAddress } from "./address.js";
import { send } from "./respond.js";
import type { Site } from "./site.js";

const SHARED_POLICY =
  "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; font-src 'self' data:; " +
  "base-uri 'none'; form-action 'self'; frame-ancestors 'none'";
export const STRICT_POLICY = `${SHARED_POLICY}; style-src 'self'`;
/** GraphiQL's editor writes style elements, and runs in workers. */
const GRAPHIQL_POLICY = `${SHARED_POLICY}; style-src 'self' 'unsafe-inline'; worker-src 'self' blob:`;

export const GRAPHIQL_PAGE = "graphiql.html";

const CONTENT_TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".json": "application/json",
  ".map": "application/json",
  ".txt": "text/plain; charset=utf-8",
  ".svg": "image/svg+xml",
  ".png": "image/png",
  ".ico": "image/x-icon",
  ".woff2": "font/woff2",
  ".woff": "font/woff",
  ".ttf": "font/ttf",
};

/** Names that a build gives its files. None starts with a dot or holds an escape, so none leads out of the folder. */
const BUILT_FILE = /^(\/[\w-][\w.-]*)+$/;

async function readIfThere(path: string): Promise<Buffer | undefined> {
  try {
    return await readFile(path);
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "EISDIR", "ENAMETOOLONG"].includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}

function sendFile(response: ServerResponse, name: string, content: Buffer): void {
  // The build puts a hash of each asset's content in its name.
  response.setHeader("Cache-Control", name.startsWith("assets/") ? "public, max-age=31536000, immutable" : "no-cache");
  if (name === GRAPHIQL_PAGE) response.setHeader("Content-Security-Policy", GRAPHIQL_POLICY);
  send(response, 200, CONTENT_TYPES[extname(name)] ?? "application/octet-stream", content);
}

export async function servePage(site: Site, response: ServerResponse, page: string): Promise<void> {
  const content = await readIfThere(join(site.dashboardDirectory, page));
  // The build's addresses are relative, and a page is served at any depth.
  const start = `="${publicAddress(site).prefix.replaceAll("&", "&amp;")}/`;
  if (content) return sendFile(response, page, Buffer.from(String(content).split('="./').join(start)));
  const message = "The dashboard isn't built. Run `npm run build`. The API works without it: POST to /graphql.\n";
  send(response, 404, "text/plain; charset=utf-8", message);
}

/** A file of the dashboard, or else its page, which shows the view that the path names. */
export async function serveDashboard(site: Site, response: ServerResponse, path: string): Promise<void> {
  const content = BUILT_FILE.test(path) ? await readIfThere(join(site.dashboardDirectory, path)) : undefined;
  if (content) return sendFile(response, path.slice(1), content);
  if (path.startsWith("/assets/")) throw new RowtrailError("NOT_FOUND", "There is no such file. Reload the page.");
  return servePage(site, response, "index.html");
}
