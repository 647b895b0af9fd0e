import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline as pipe } from "node:stream/promises";
import { permitted, storedTable } from "../../app/index.js";
import { compareStates, comparisonCsv, type Side, stateAt, stateCsv } from "../../audit/index.js";
import { codeOf, RowtrailError } from "../../base/index.js";
import { diffOf, filterOn, type GivenMoment, openHistory, type Pipeline } from "../../history/index.js";
import { CHANGE_KINDS, type ChangeKind, parseFilter, type RowFilter } from "../../rows/index.js";
import type { Db } from "../../store/index.js";
import { createContext } from "../context.js";
import { COMPARISON_PATH, PREVIOUS, STATE_PATH } from "../csv-urls.js";
import { readMoment, TIME_FORM } from "../moments.js";
import { requireViewer } from "./callers.js";
import { goneSignal } from "./respond.js";
import { type Site, targetOf } from "./site.js";

export const isExport = (path: string) => STATE_PATH.test(path) || COMPARISON_PATH.test(path);

const badRequest = (message: string) => new RowtrailError("BAD_REQUEST", message);

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw badRequest("Percent-encode the pipeline's name, or use Snapshot.csvUrl.");
  }
}

function momentIn(segment: string): GivenMoment {
  const moment = readMoment(decoded(segment));
  if (moment !== undefined) return moment;
  throw badRequest(`Give a snapshot's number, a pin's label, or ${TIME_FORM}.`);
}

function sideIn(search: URLSearchParams): Side {
  const side = search.get("side")?.toUpperCase() ?? "SOURCE";
  if (side === "SOURCE" || side === "DESTINATION") return side;
  throw badRequest("Give side=source or side=destination.");
}

function filterIn(search: URLSearchParams, name: string): RowFilter | undefined {
  const text = search.get(name);
  return text === null ? undefined : parseFilter(text);
}

function kindsIn(search: URLSearchParams): ChangeKind[] | undefined {
  const names = search.get("kinds")?.toUpperCase().split(",").filter(Boolean);
  const kinds = names && CHANGE_KINDS.filter((kind) => names.includes(kind));
  if (kinds?.length === (names && new Set(names).size)) return kinds;
  throw badRequest(`Give kinds some of ${CHANGE_KINDS.join(", ")}, with commas between them.`);
}

const CHANGE_FILTERS = ["kinds", "column", "whereBefore", "whereAfter"];

/** Without it, Excel reads UTF-8 as a local code page. */
const BYTE_ORDER_MARK = "\ufeff";

/** Only letters, digits and a few marks get into the header: in ASCII, and in full for browsers that read that. */
function attachment(pipeline: string, ending: string): string {
  const name = `${pipeline.replace(/[^\p{L}\p{M}\p{N}._-]+/gu, "_").replace(/^\./, "_")}-${ending}.csv`;
  return `attachment; filename="${name.replace(/[^\w.-]/gu, "_")}"; filename*=UTF-8''${encodeURIComponent(name)}`;
}

/** Whatever can be refused is refused here, while the response can still say so. */
async function openExport(db: Db, { id, name }: Pipeline, [first, second]: GivenMoment[], search: URLSearchParams) {
  const [side, raw] = [sideIn(search), search.get("raw") === "true"];
  const named = (numbers: string) => (side === "DESTINATION" ? `destination-${numbers}` : numbers);
  if (second === undefined) {
    const misplaced = CHANGE_FILTERS.find((each) => search.has(each));
    if (misplaced) throw badRequest(`Only a comparison takes \`${misplaced}\`. Filter a table's rows with \`where\`.`);
    const where = filterIn(search, "where");
    const state = await stateAt(db, id, first, side);
    return {
      ending: named(`${state.snapshot.number}`),
      pieces: stateCsv(await openHistory(db, id), state, { raw, where }),
    };
  }
  if (search.has("where"))
    throw badRequest("A comparison has two sides. Give `whereBefore` or `whereAfter` in place of `where`.");
  const sides = { whereBefore: filterIn(search, "whereBefore"), whereAfter: filterIn(search, "whereAfter") };
  const filter = { ...sides, kinds: kindsIn(search), column: search.get("column") ?? undefined };
  const isOwnDiff = first === PREVIOUS && side === "SOURCE";
  const from = first === 0 || isOwnDiff ? undefined : await stateAt(db, id, first, side);
  const to = second === 0 && from ? undefined : await stateAt(db, id, second, side);
  const history = await openHistory(db, id);
  for (const where of Object.values(sides)) if (where) filterOn(history, where);
  const comparison = isOwnDiff && to ? diffOf(history, to.snapshot) : compareStates(history, from, to);
  const numbers = [comparison.older.number, comparison.newer.number];
  return {
    ending: named((comparison.reversed ? numbers.reverse() : numbers).join("-to-")),
    pieces: comparisonCsv([{ name, comparison }], { raw, ...filter }),
  };
}

export async function serveExport(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { services, takeExport } = site;
  const { viewer } = permitted({ viewer: await requireViewer(site, request, response) }, "READ_ROWS");
  const gone = goneSignal(response);
  takeExport(gone);
  // Not the context's own `db`: an export has no time limit as a whole.
  const { db, limits } = services;
  const { path, search } = targetOf(request);
  const [, name = "", ...moments] = STATE_PATH.exec(path) ?? COMPARISON_PATH.exec(path) ?? [];
  const pipeline = await storedTable(createContext(services, { viewer, gone }), decoded(name));
  const { ending, pieces } = await openExport(db, pipeline, moments.map(momentIn), search);
  response.writeHead(200, {
    "Content-Type": "text/csv; charset=utf-8",
    "Content-Disposition": attachment(pipeline.name, ending),
  });
  if (request.method === "HEAD") return void response.end();
  response.setTimeout(limits.stalledExportMilliseconds, () => response.destroy());
  if (search.get("bom") === "true") response.write(BYTE_ORDER_MARK);
  // On a failure this destroys the response, so that half an export can't pass for a whole one.
  await pipe(pieces, response).catch((error: unknown) => {
    if (codeOf(error) !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
  });
}
