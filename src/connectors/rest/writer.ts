import { hash } from "node:crypto";
import { codeOf, messageOf, within } from "../../base/index.js";
import { tryJson } from "../../rows/index.js";
import { DONE, indexRecords, type Listed, refused } from "../listed.js";
import type { Action, Step, StepOutcome, StepTurn, StepWriter } from "../steps.js";
import type { WriteShape } from "../types.js";
import { refusalBody, rowReason } from "./answers.js";
import { authorize } from "./authentication.js";
import { lowerCased, openClient } from "./client.js";
import { requestFailed } from "./errors.js";
import { readList } from "./list.js";
import { isMarked, type Outlet, refuseFaults, settingFor } from "./outlet.js";
import { reportsError } from "./page.js";
import { placeholdersOf, UNSENDABLE } from "./placeholders.js";
import { type Item, requestFor, sendsWholeRecord, valueIn } from "./requests.js";
import { sender, statusText } from "./send.js";
import { type HeaderMap, type HttpAnswer, openTransport } from "./transport.js";
import { paced } from "./waiting.js";
import { unknown, writeSender } from "./write.js";
import type { WriteRequest } from "./write-settings.js";

async function listRecords(outlet: Outlet, shape: WriteShape, signal: AbortSignal): Promise<Listed> {
  const { listRequest } = outlet.config;
  const client = openClient(outlet.settings, listRequest, signal);
  const { pages } = readList(client, listRequest, { key: shape.key, thorough: true, signal });
  return indexRecords({ pages, valueIn, isMarked: (record) => isMarked(outlet, record) }, shape).finally(client.close);
}

/** The plan has just read the list, so it is read again only for what a row can't tell, such as the server's id. */
function needsRecords(outlet: Outlet, { actions, key, lacking }: WriteShape & StepTurn): boolean {
  const requests = actions.flatMap((action) =>
    action === "create" ? [] : (outlet.config[settingFor(outlet, action)] ?? []),
  );
  const needs = (request: WriteRequest) =>
    sendsWholeRecord(request) || placeholdersOf(request).some((name) => !key.includes(name));
  return (outlet.soft !== undefined && actions.length > 0) || lacking !== undefined || requests.some(needs);
}

const rowsAtOnce = (request: WriteRequest | null | undefined) =>
  request?.body_options?.accepts_multiple ? request.body_options.batchSize : 1;

function outcomeOf(answer: HttpAnswer, setting: string, sent: string | undefined): StepOutcome {
  const { status } = answer;
  const said = () => `the API answered ${statusText(answer)}${rowReason(answer)}`;
  // The answer may only echo a row that has such a member as its data.
  const complains = () => reportsError(refusalBody(answer), false) && !reportsError(tryJson(sent ?? "") ?? null, false);
  if (status < 300 && complains()) return refused(said());
  if (status === 202 || status === 303) return { state: "done", queued: true };
  if (status < 300) return DONE;
  if (status < 400) return unknown(said(), false);
  if (status === 401) throw requestFailed(`${said()}. Check authentication, and that it may write.`);
  if (status === 405 || status === 415)
    throw requestFailed(`${said()}. Check the path, method and body_type of ${setting}.`);
  return refused(said());
}

export async function openWriter(outlet: Outlet, write: WriteShape & StepTurn): Promise<StepWriter> {
  const { settings, config } = outlet;
  const { actions, signal } = write;
  refuseFaults(outlet, actions, write);
  let listed = needsRecords(outlet, write) ? await listRecords(outlet, write, signal) : undefined;
  const transport = paced(openTransport(settings, signal), settings, signal, true);
  const [ask, sendWrite] = [sender(transport, settings, signal), writeSender(transport, settings, write)];
  let authorization: HeaderMap | undefined;

  async function send(
    setting: ReturnType<typeof settingFor>,
    request: WriteRequest,
    items: Item[],
  ): Promise<StepOutcome> {
    const { url, body } = requestFor(outlet, request, write, items);
    const isCreate = setting === "createRequest";
    const id = hash("sha256", items.map(({ step }) => step.id).join()).slice(0, 32);
    const headers = {
      accept: request.return_type,
      ...(body !== undefined && { "content-type": request.body_type }),
      ...(isCreate && settings.idempotencyHeader && { [settings.idempotencyHeader.toLowerCase()]: id }),
      ...lowerCased(settings.headers),
      ...lowerCased(request.headers),
    };
    const method = request.method.toUpperCase();
    const attempt = () =>
      sendWrite({ url, method, headers: { ...headers, ...authorization }, body }, { repeatable: !isCreate });
    authorization ??= await authorize(settings, ask);
    let answer = await attempt();
    if ("status" in answer && answer.status === 401 && settings.authentication?.oauth2) {
      authorization = await authorize(settings, ask);
      answer = await attempt();
    }
    return "state" in answer ? answer : outcomeOf(answer, setting, body);
  }

  /** Items of one action that go by one request. */
  async function sendAll(
    setting: ReturnType<typeof settingFor>,
    items: Item[],
    told: Map<Step, StepOutcome>,
  ): Promise<void> {
    const request = config[setting];
    const tell = (some: Item[], outcome: StepOutcome) => {
      for (const { action, step } of some) {
        const earlier = told.get(step);
        if (!earlier || earlier.state === "done") told.set(step, outcome);
        if (outcome.state !== "refused") listed?.wrote(action, step);
      }
    };
    if (!request)
      return tell(items, refused(`it is marked as deleted, and destinationConfig has no ${setting} to revive it`));
    const outcomeFor = (some: Item[]) =>
      send(setting, request, some).catch((error: unknown) => {
        if (codeOf(error) === UNSENDABLE) return refused(messageOf(error));
        throw signal.aborted ? error : within(setting, error);
      });
    const size = rowsAtOnce(request);
    for (let at = 0; at < items.length; at += size) {
      const some = items.slice(at, at + size);
      const outcome = await outcomeFor(some);
      if (outcome.state !== "refused" || some.length === 1) {
        tell(some, outcome);
        continue;
      }
      // One row mustn't keep out the others. The API may have created those before it, which only a read can show.
      if (setting === "createRequest") {
        tell(some, { ...unknown(outcome.reason, false), alone: true });
        continue;
      }
      for (const item of some) told.set(item.step, unknown(outcome.reason, false));
      for (const item of some) {
        const own = await outcomeFor([item]);
        told.delete(item.step);
        tell([item], own);
      }
    }
  }

  let fault: { error: unknown } | undefined;
  async function writeSteps(action: Action, steps: Step[]): Promise<StepOutcome[]> {
    if (fault) throw fault.error;
    if (steps.some(({ former }) => former)) listed ??= await listRecords(outlet, write, signal);
    const told = new Map<Step, StepOutcome>();
    const items = steps.flatMap((step): Item[] => {
      const found = listed?.find(action, step) ?? [];
      if (Array.isArray(found))
        return (found.length > 0 ? found : [undefined]).map((record) => ({ action, step, record }));
      told.set(step, found);
      return [];
    });
    const revives = ({ record }: Item) => action === "create" && record !== undefined;
    try {
      if (items.some(revives)) await sendAll("updateRequest", items.filter(revives), told);
      await sendAll(
        settingFor(outlet, action),
        items.filter((item) => !revives(item)),
        told,
      );
    } catch (error) {
      if (told.size === 0 || signal.aborted) throw error;
      // Some are written, which a throw would deny. The next call has it.
      fault = { error };
    }
    return steps.map(
      (step) => told.get(step) ?? refused(`it wasn't sent, since ${messageOf(fault?.error).replace(/\.$/, "")}`),
    );
  }

  const batchSizes = Object.fromEntries(
    actions.map((action) => [action, rowsAtOnce(config[settingFor(outlet, action)])]),
  );
  return {
    write: writeSteps,
    batchSizes,
    close: async () => void (await Promise.all([listed?.close(), transport.close()])),
  };
}
