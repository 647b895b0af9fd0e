// What a destination's settings come to. It does no I/O.

import { hash } from "node:crypto";
import { quote, RowtrailError } from "../../base/index.js";
import { type Endpoint, isCredentialName } from "../../config/index.js";
import { canonicalJson, isJsonObject, type Json, type JsonObject, namesOf, stringifyJson } from "../../rows/index.js";
import type { Action } from "../steps.js";
import type { WriteShape } from "../types.js";
import { shownUrl } from "./errors.js";
import { listUrl } from "./parameters.js";
import { memberAt } from "./paths.js";
import { placeholdersOf } from "./placeholders.js";
import { connectionSchema, FORM_TYPE, type Settings } from "./settings.js";
import { type DestinationConfig, destinationSchema, type WriteRequest } from "./write-settings.js";

export interface SoftDelete {
  field: string;
  deleted: Json;
  active: Json;
}

export interface Outlet {
  settings: Settings;
  config: DestinationConfig;
  soft: SoftDelete | undefined;
  /** Values go as a form, which has no NULL. */
  isForm: boolean;
}

export function readOutlet({ connection, config: given }: Endpoint): Outlet {
  const { settings } = connectionSchema.parse(connection);
  // An erasure opens any destination without its `query`.
  const { query: _query, ...own } = given as JsonObject;
  const config = destinationSchema.parse(own);
  const deleted = config.deleted_value ?? settings.deleted_value ?? true;
  const active = config.active_value ?? settings.active_value ?? (typeof deleted === "boolean" ? !deleted : null);
  const field = config.deleted_field ?? settings.deleted_field;
  const soft = (config.soft_delete ?? settings.soft_delete) ? { field, deleted, active } : undefined;
  const isForm = [config.createRequest, config.updateRequest].some((request) => request?.body_type === FORM_TYPE);
  return { settings, config, soft, isForm };
}

/** As text, since V1 has the value as a string, and the API may give a number or a boolean. */
export function isMarked({ soft }: Outlet, record: JsonObject): boolean {
  const text = (value: Json) => (typeof value === "string" ? value : stringifyJson(value));
  return soft !== undefined && text(memberAt(record, soft.field) ?? null) === text(soft.deleted);
}

/** The list's address, and a digest of what selects its rows. A new key or token leaves it as it is. */
export function identityOf({ settings, config: { listRequest } }: Outlet): string {
  const url = listUrl(settings, listRequest);
  const open = (members: [string, Json][]) => members.filter(([name]) => !isCredentialName(name));
  const body = (listRequest.body ?? null) as Json;
  const scope = [
    open(Object.entries({ ...settings.headers, ...listRequest.headers }).sort()),
    open([...url.searchParams].sort()),
    isJsonObject(body) ? Object.fromEntries(open(Object.entries(body))) : body,
  ];
  return `Rest ${shownUrl(url)} ${hash("sha256", canonicalJson(scope)).slice(0, 12)}`;
}

const REQUESTS = { create: "createRequest", update: "updateRequest", delete: "deleteRequest" } as const;

/** The setting whose request does an action. A soft delete is an update. */
export const settingFor = ({ soft }: Outlet, action: Action) =>
  REQUESTS[soft && action === "delete" ? "update" : action];

/** The server's own id, if requests address a row by it: the last placeholder of their paths. */
export function assignedColumns({ config }: Outlet): string[] {
  const inPath = (request: WriteRequest) => placeholdersOf({ ...request, query: {}, body: null }).slice(-1);
  return [
    ...new Set([config.updateRequest, config.deleteRequest].flatMap((request) => (request ? inPath(request) : []))),
  ];
}

/** Why an action can't be done, if it can't. */
export function faultOf(outlet: Outlet, action: Action, { columns }: WriteShape): string | undefined {
  const setting = settingFor(outlet, action);
  const request = outlet.config[setting];
  if (!request) {
    const otherwise =
      action === "delete" ? ", set soft_delete, or keep such rows with a filter in deletionTransformers" : "";
    return `destinationConfig has no ${setting}, so rows can't be ${action}d. Add it${outlet.soft ? "" : otherwise}.`;
  }
  const { base_url } = outlet.settings;
  const address = base_url + request.path.replace(/[{}]/g, "");
  if (!URL.canParse(address) || new URL(address).origin !== new URL(base_url).origin) {
    return `${setting}.path is appended to base_url as it is, so start it with a slash.`;
  }
  const names = placeholdersOf(request);
  if (names.length > 0 && request.body_options?.accepts_multiple) {
    return `${setting} sends many rows at once, so it can't have a placeholder for one. Remove it, or accepts_multiple.`;
  }
  const unknown = action === "create" ? names.find((name) => !namesOf(columns).includes(name)) : undefined;
  if (unknown !== undefined)
    return `${setting} has a placeholder for column ${quote(unknown)}, which isn't written. Correct it.`;
  // Many servers ignore the body of a DELETE.
  if (request.method.toUpperCase() === "DELETE" && names.length === 0 && !request.body_options) {
    const advice = "Put its id in the path, as in /items/{id}. If the API takes it from the body, set body_options.";
    return `${setting} doesn't say which row it means, and could delete them all. ${advice}`;
  }
  return undefined;
}

export function refuseFaults(outlet: Outlet, actions: readonly Action[], shape: WriteShape): void {
  const faults = actions.flatMap((action) => faultOf(outlet, action, shape) ?? []);
  if (faults.length > 0) throw new RowtrailError("BAD_CONFIG", `Nothing was sent: ${[...new Set(faults)].join(" ")}`);
}
