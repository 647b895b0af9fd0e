import { type AnswerOf, askCheckable, type CheckedFacts, checkRunnable, checkStore } from "../app/index.js";
import { counted, figure, quote, RowtrailError, visible } from "../base/index.js";
import { nameInGroup } from "../history/index.js";
import { isRowKey } from "../rows/index.js";
import { EXIT, type ExitStatus, errorText, reportError, warn, worst } from "./exit.js";
import { warnOfTables } from "./many-tables.js";
import { type CommonOptions, serverOf } from "./options.js";
import { print, printJson, showStatus } from "./output.js";
import { type Service, withService } from "./service.js";
import { table } from "./table.js";
import { byteSize, colours } from "./text.js";

type CheckOptions = CommonOptions & { offline?: boolean };
type Found = AnswerOf<typeof checkRunnable>;
type OfPipeline = Extract<Found, { facts: CheckedFacts }>;
type OfGroup = Extract<Found, { tables: unknown[] }>;
type Checkable = AnswerOf<typeof askCheckable>;

const NOTHING_SEEN = { key: null, columns: null, destinationExists: null, warnings: [], error: null };
const NO_TABLES = { tables: [], warnings: [], error: null };

const toJson = ({ place: _place, ...facts }: CheckedFacts) => ({ ...NOTHING_SEEN, ...facts });
const errorOf = ({ code, message }: { code: string; message: string }) => new RowtrailError(code, message);

const destinationOf = ({ destinationExists: exists }: CheckedFacts) =>
  exists === null ? "none" : exists ? "exists" : "will be created";

function sourceLines({ place, key, columns }: CheckedFacts): string[] {
  if (place === undefined || !key || !columns) return ["  source       will be created"];
  return [
    `  source       ${visible(place)}`,
    `  key          ${visible(key.join(", "))}`,
    `  columns      ${visible(columns.map((column) => `${column.name} (${column.type})`).join(", "))}`,
  ];
}

function slotLines(slot: OfPipeline["slot"]): string[] {
  if (!slot) return [];
  const { name, retainedBytes: bytes } = slot;
  return [`  slot         ${bytes === null ? "will be created" : `${name} keeps ${byteSize(bytes)} of WAL`}`];
}

const lineOf = (name: string | null, isGroup: boolean, ok: boolean) =>
  isGroup ? { group: name, ok, ...NO_TABLES } : { pipeline: name, ok, ...NOTHING_SEEN };

async function reportFailure(error: unknown, { json }: CommonOptions, name: string | null = null, isGroup = false) {
  if (json) await printJson({ ...lineOf(name, isGroup, false), error: errorText(error) });
  return reportError(error);
}

async function reportPipeline(name: string, { facts, slot }: OfPipeline, { json }: CommonOptions) {
  if (json) await printJson({ pipeline: name, ok: true, ...toJson(facts), ...(slot && { slot }) });
  else {
    const head = `${visible(name)}: ${colours.green("ok")}`;
    await print(head, ...sourceLines(facts), `  destination  ${destinationOf(facts)}`, ...slotLines(slot));
  }
  for (const warning of facts.warnings) warn(`Pipeline ${quote(name)}: ${warning}`);
  return EXIT.done;
}

function tableCells({ pipeline, parents, facts }: OfGroup["tables"][number]): string[] {
  const name = visible(nameInGroup({ name: pipeline }));
  const refers = visible(parents.map((parent) => nameInGroup({ name: parent })).join(", "));
  if (!facts) return [name, colours.red("failed"), "", refers];
  const key = isRowKey(facts.key ?? undefined) ? "(whole row)" : visible(facts.key?.join(", ") ?? "");
  return [name, key, destinationOf(facts), refers];
}

async function reportGroup(name: string, { tables, warnings, slot }: OfGroup, { json }: CommonOptions) {
  const failed = tables.flatMap(({ fault }) => (fault ? errorOf(fault) : []));
  const lines = tables.map(({ pipeline, parents, facts, fault }) => ({
    pipeline,
    ok: facts !== undefined,
    ...(facts ? toJson(facts) : { ...NOTHING_SEEN, error: fault?.message }),
    parents,
  }));
  if (json) {
    const whole = { group: name, ok: failed.length === 0, tables: lines, warnings, error: null };
    for (const line of [...lines, { ...whole, ...(slot && { slot }) }]) await printJson(line);
  } else {
    const verdict = failed.length > 0 ? colours.red(`${figure(failed.length)} failed`) : colours.green("ok");
    const rows = table([["Table", "Key", "Destination", "Refers to"].map(colours.dim), ...tables.map(tableCells)]);
    await print(
      `${visible(name)}: ${verdict}; ${counted(tables.length, "table")}, in the order that they are written`,
      ...rows.map((row) => `  ${row}`),
      ...slotLines(slot),
    );
  }
  for (const warning of warnings) warn(`Group ${quote(name)}: ${warning}`);
  warnOfTables(lines);
  return worst(failed.map(reportError));
}

async function checkOne({ ask }: Service, { name, isGroup }: Checkable["runnables"][number], options: CommonOptions) {
  showStatus(`${visible(name)}: checking…`);
  try {
    const found = await ask(checkRunnable, { pipeline: name });
    if ("fault" in found) throw errorOf(found.fault);
    return await ("tables" in found ? reportGroup(name, found, options) : reportPipeline(name, found, options));
  } catch (error) {
    return reportFailure(error, options, name, isGroup);
  }
}

async function reportValid({ path = "", runnables }: Checkable, options: CommonOptions): Promise<ExitStatus> {
  const groups = runnables.filter(({ isGroup }) => isGroup).length;
  const pipelines = runnables.length - groups;
  const counts = [
    ...(pipelines > 0 || groups === 0 ? [counted(pipelines, "pipeline")] : []),
    ...(groups > 0 ? [counted(groups, "group")] : []),
  ];
  // A server's file may have changed since.
  const what = serverOf(options) === undefined ? visible(path) : "The configuration that the server has loaded";
  if (!options.json) await print(`${what} is valid, and has ${counts.join(" and ")}.`);
  else for (const { name, isGroup } of runnables) await printJson(lineOf(name, isGroup, true));
  return EXIT.done;
}

async function checkAll(service: Service, pipelines: string[], options: CheckOptions): Promise<ExitStatus> {
  const checkable = await service.ask(askCheckable, { ...options, pipelines });
  if (options.offline) return reportValid(checkable, options);
  const statuses: ExitStatus[] = [];
  const warnings = await service.ask(checkStore, {}).catch(async (error) => {
    statuses.push(await reportFailure(error, options));
    return [];
  });
  for (const each of checkable.runnables) statuses.push(await checkOne(service, each, options));
  for (const warning of pipelines.length > 0 ? [] : warnings) warn(warning);
  return worst(statuses);
}

export function check(pipelines: string[], options: CheckOptions): Promise<ExitStatus> {
  const checking = withService(options, (service) => checkAll(service, pipelines, options));
  return checking.catch((error) => reportFailure(error, options));
}
