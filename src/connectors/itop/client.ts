// iTop's REST service: one address, a form with the operation as JSON, and an answer whose `code` says how it went.

import { RowtrailError, rememberSecret, within } from "../../base/index.js";
import { isJsonObject, type JsonObject, stringifyJson } from "../../rows/index.js";
import { jsonOf, rowReason } from "../rest/answers.js";
import { badAnswer, longExcerpt, requestFailed, shownUrl } from "../rest/errors.js";
import { encodeParameters } from "../rest/parameters.js";
import { sender, statusText } from "../rest/send.js";
import { connectionSchema, FORM_TYPE, JSON_TYPE } from "../rest/settings.js";
import { type HttpAnswer, openTransport } from "../rest/transport.js";
import { paced } from "../rest/waiting.js";
import { type Unknown, unknown, writeSender } from "../rest/write.js";
import type { StepTurn } from "../steps.js";
import { type Settings, serviceUrl } from "./settings.js";

export interface ItopObject {
  code: number;
  class: string;
  id: string;
  fields: JsonObject;
}

export interface Result {
  /** 0 is success. */
  code: number;
  /** iTop's own words, quoted. */
  said: string;
  objects: ItopObject[];
  body: JsonObject;
}

export interface Client {
  place: string;
  /** For an operation that changes nothing. */
  ask(operation: JsonObject): Promise<Result>;
  /** Throws unless iTop gives all the objects that it has found. */
  get(type: string, query: string, fields: readonly string[]): Promise<ItopObject[]>;
  write(operation: JsonObject, turn: StepTurn): Promise<Result | Unknown>;
  close(): Promise<void>;
}

export const UNAUTHORIZED = 1;
/** Lower codes are about the request as such: its user, version or operation. */
const FIRST_ABOUT_OBJECTS = 12;

function resultOf(answer: HttpAnswer): Result {
  if (answer.status !== 200)
    throw requestFailed(`the server answered ${statusText(answer)}${rowReason(answer)}. Check host.`);
  const body = jsonOf(answer);
  if (!isJsonObject(body) || typeof body.code !== "number")
    throw badAnswer("the answer isn't one of iTop's. Check host.");
  const objects = Object.values(isJsonObject(body.objects) ? body.objects : {}).flatMap((object) =>
    isJsonObject(object)
      ? {
          code: Number(object.code),
          class: String(object.class),
          id: String(object.key),
          fields: isJsonObject(object.fields) ? object.fields : {},
        }
      : [],
  );
  if (!objects.every(({ id }) => /^\d+$/.test(id))) throw badAnswer("an object in the answer has no id. Check host.");
  return { code: body.code, said: longExcerpt(String(body.message ?? "").replace(/^Error: /, "")), objects, body };
}

export function refuseBadRequest({ code, said }: Result): void {
  if (code === 0 || code >= FIRST_ABOUT_OBJECTS) return;
  const advice =
    code === UNAUTHORIZED
      ? "username and password, and the user's profiles"
      : "that host is an iTop with REST version 1.3";
  throw requestFailed(`iTop refused the request (${said}). Check ${advice}.`);
}

export function openClient(settings: Settings, signal: AbortSignal): Client {
  const { username, password, timeoutSeconds, requestsPerSecond } = settings;
  const url = new URL(`${serviceUrl(settings.host)}?version=1.3`);
  const place = shownUrl(url);
  const http = connectionSchema.parse({
    settings: {
      base_url: url.origin,
      ignore_certificates: !settings.verify_ssl,
      timeoutSeconds,
      requestsPerSecond,
      maxResponseMegabytes: 256,
    },
  }).settings;
  const transport = paced(openTransport(http, signal), http, signal, true);
  const send = sender(transport, http, signal);
  // As a server would echo the form.
  rememberSecret(encodeParameters({ auth_pwd: password }));
  const requestFor = (operation: JsonObject) => ({
    url,
    method: "POST",
    headers: { accept: JSON_TYPE, "content-type": FORM_TYPE },
    body: encodeParameters({ auth_user: username, auth_pwd: password, json_data: stringifyJson(operation) }),
  });

  function explained(error: unknown): never {
    signal.throwIfAborted();
    if (error instanceof RowtrailError)
      error.message = error.message.replace("ignore_certificates: true", "verify_ssl: false");
    throw within(place, error);
  }

  const ask = (operation: JsonObject) =>
    send({ ...requestFor(operation), origin: url.origin, credentials: {} })
      .then(resultOf)
      .catch(explained);

  async function verify(): Promise<void> {
    const result = await ask({ operation: "core/check_credentials", user: username, password });
    if (result.code === 0 && result.body.authorized === true) return;
    const advice = "Check username and password, and that the user has the profile REST Services User.";
    explained(requestFailed(`iTop refused the login${result.code === 0 ? "" : ` (${result.said})`}. ${advice}`));
  }

  let verified = settings.skip_credentials_verification ? Promise.resolve() : undefined;
  async function get(type: string, query: string, fields: readonly string[]): Promise<ItopObject[]> {
    verified ??= verify();
    await verified;
    const result = await ask({ operation: "core/get", class: type, key: query, output_fields: fields.join(",") });
    try {
      refuseBadRequest(result);
      if (result.code !== 0)
        throw requestFailed(
          `iTop refused the query (${result.said}). Check datamodel, oql_key, the columns and any relations.`,
        );
      const found = /^Found: (\d+)$/.exec(String(result.body.message))?.[1];
      if (found === undefined || Number(found) <= result.objects.length) return result.objects;
      throw new RowtrailError(
        "INCOMPLETE_READ",
        `iTop found ${found} objects, and gave ${result.objects.length}. Try again.`,
        { transient: true },
      );
    } catch (error) {
      return explained(error);
    }
  }

  async function write(operation: JsonObject, turn: StepTurn): Promise<Result | Unknown> {
    const repeatable = operation.operation !== "core/create";
    const answer = await writeSender(transport, http, turn)(requestFor(operation), { repeatable }).catch(explained);
    if ("state" in answer) return answer;
    try {
      return resultOf(answer);
    } catch (error) {
      // PHP prints a warning, or dies, wherever it has come to.
      return answer.status < 400 ? unknown("iTop's answer couldn't be read", false) : explained(error);
    }
  }

  return { place, ask, get, write, close: transport.close };
}
