import type { Endpoint } from "../../config/index.js";
import { stringifyJson } from "../../rows/index.js";
import { inStepsOnly } from "../listed.js";
import type { Destination, ReadOptions } from "../types.js";
import { assignedColumns, faultOf, identityOf, readOutlet } from "./outlet.js";
import { placeholdersOf } from "./placeholders.js";
import { settleSecondsOf } from "./settings.js";

export function openDestination(endpoint: Endpoint): Destination {
  const outlet = readOutlet(endpoint);
  const { settings, config, soft } = outlet;
  const requests = [config.createRequest, config.updateRequest, config.deleteRequest];
  const reader = (marked: boolean) => async (options: ReadOptions) =>
    (await import("./read.js")).readWritten(outlet, marked, options);
  return {
    identity: identityOf(outlet),
    readBasis: stringifyJson([
      soft ?? null,
      requests.map((request) => [request?.method, request?.body_type, request?.body_options?.object_path].join()),
    ]),
    skipColumns: config.skipColumns,
    emptyAsNull: outlet.isForm,
    keepsNames: true,
    assigned: assignedColumns(outlet),
    describe: async () => ({ generated: [] }),
    read: reader(false),
    marked: soft && { column: soft.field, read: reader(true) },
    check: async (shape) => [
      ...new Set((["create", "update", "delete"] as const).flatMap((action) => faultOf(outlet, action, shape) ?? [])),
    ],
    ...inStepsOnly({
      batchSize: 1,
      // A request that names its row in the body alone may name it by the very values that change.
      moves: config.updateRequest != null && placeholdersOf({ ...config.updateRequest, body: null }).length > 0,
      settleSeconds: settleSecondsOf(settings),
      open: async (write) => (await import("./writer.js")).openWriter(outlet, write),
    }),
  };
}
