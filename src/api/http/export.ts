import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline as pipe } from "node:stream/promises";
import { requirePermission, storedTable, type Viewer } from "../../app/index.js";
import { codeOf, RowtrailError } from "../../base/index.js";
import { exportCsv, requireSnapshot } from "../../history/index.js";
import { createContext } from "../context.js";
import { goneSignal } from "./respond.js";
import { type Site, targetOf } from "./site.js";

export const EXPORT_PATH = /^\/pipelines\/([^/]+)\/snapshots\/([^/]+)\.csv$/;

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new RowtrailError("BAD_REQUEST", "Percent-encode the pipeline's name, or use Snapshot.csvUrl.");
  }
}

/** Only letters, digits and a few marks get into the header: in ASCII, and in full for browsers that read that. */
function attachment(pipeline: string, snapshot: number): string {
  const name = `${pipeline.replace(/[^\p{L}\p{M}\p{N}._-]+/gu, "_").replace(/^\./, "_")}-${snapshot}.csv`;
  return `attachment; filename="${name.replace(/[^\w.-]/gu, "_")}"; filename*=UTF-8''${encodeURIComponent(name)}`;
}

export async function serveExport(
  { services, takeExport }: Site,
  viewer: Viewer,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  requirePermission(viewer, "READ_ROWS");
  const gone = goneSignal(response);
  takeExport(gone);
  // Not the context's own `db`: an export has no time limit as a whole.
  const { db, limits } = services;
  const { path, search } = targetOf(request);
  const [, name = "", number = ""] = EXPORT_PATH.exec(path) ?? [];
  const pipeline = await storedTable(createContext(services, { viewer, gone }), decoded(name));
  if (!/^\d{1,10}$/.test(number)) {
    throw new RowtrailError("SNAPSHOT_NOT_FOUND", "Name the snapshot by its number, as in 3.csv.");
  }
  const snapshot = await requireSnapshot(db, pipeline.id, Number(number));
  response.writeHead(200, {
    "Content-Type": "text/csv; charset=utf-8",
    "Content-Disposition": attachment(pipeline.name, snapshot.number),
  });
  if (request.method === "HEAD") return void response.end();
  response.setTimeout(limits.stalledExportMilliseconds, () => response.destroy());
  // On a failure this destroys the response, so that half an export can't pass for a whole one.
  await pipe(exportCsv(db, snapshot, { raw: search.get("raw") === "true" }), response).catch((error: unknown) => {
    if (codeOf(error) !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
  });
}
