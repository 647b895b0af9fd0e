import * as z from "zod";
import type { Endpoint } from "../../config/index.js";
import type { JsonObject } from "../../rows/index.js";
import { OQL_NAME } from "../../transformers/index.js";
import { settleSeconds } from "../rest/settings.js";

const flag = z.union([z.boolean(), z.stringbool()]);
const code = z.string().regex(OQL_NAME, "must be the code of a class or an attribute, such as Server or org_id");
const codes = z
  .array(code)
  .nullish()
  .transform((list) => list ?? []);

/** Where the REST service is. A host without a scheme is reached by https. */
export function serviceUrl(host: string): string {
  const base = (/^https?:\/\//i.test(host) ? host : `https://${host}`).replace(/\/+$/, "");
  return base.endsWith("/rest.php") ? base : `${base}/webservices/rest.php`;
}

export const connectionSchema = z.strictObject({
  settings: z.strictObject({
    host: z
      .string()
      .refine(
        (host) => /^(https?:\/\/)?[^\s/?#@]+(\/(?!\/)[^\s?#]*)?$/i.test(host) && URL.canParse(serviceUrl(host)),
        "must be a host, or iTop's http or https address",
      )
      .describe("Such as itop.example.com, or https://example.com/itop."),
    username: z.string().min(1),
    password: z.string(),
    verify_ssl: flag.default(true),
    skip_credentials_verification: flag.default(false).describe("Don't ask for core/check_credentials first."),
    timeoutSeconds: z.number().positive().max(3_600).optional().describe("How long iTop may be silent. Default: 55."),
    requestsPerSecond: z.number().positive().optional(),
    settleSeconds,
  }),
});

const softDelete = z.strictObject({
  enabled: z.boolean().default(false),
  field: code.default("status"),
  active_value: z.string().default("enabled"),
  inactive_value: z.string().default("inactive"),
});

const TYPES =
  "Int8 Int16 Int32 Int64 UInt8 UInt16 UInt32 UInt64 Float32 Float64 Decimal Utf8 String Boolean Date Datetime Time Categorical Enum Duration Binary Struct List Array Object";

export const configSchema = z
  .strictObject({
    datamodel: code.describe("The class."),
    oql_key: z
      .string()
      .regex(/^\s*SELECT\s/, "must be an OQL query, such as SELECT Server")
      .describe("Selects the objects."),
    unique_columns: z.array(code).min(1).describe("The attributes that tell objects apart."),
    comparison_columns: z.array(code).describe("Read and written."),
    link_columns: codes.describe("Only read."),
    skip_columns: codes.describe("Written when an object is created, and never updated."),
    foreign_key_columns: codes.describe("External keys, whose NULL is 0."),
    type_overrides: z.record(code, z.enum(TYPES.split(" "))).nullish(),
    soft_delete: z.union([softDelete, z.literal(false)]).nullish(),
    cascades: codes.describe("Classes whose objects iTop may delete or change along with a deleted one."),
  })
  .refine(({ oql_key, soft_delete: soft }) => {
    const words = oql_key.replace(/'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"/g, "").split(/\W+/);
    return soft === false || !soft?.enabled || !words.includes(soft.field);
  }, "has an oql_key that mentions soft_delete's field, so an object that returns would be created again. Leave that condition out");

export type Settings = z.output<typeof connectionSchema>["settings"];
export type Config = z.output<typeof configSchema>;

export interface Itop {
  settings: Settings;
  config: Config;
  soft: z.output<typeof softDelete> | undefined;
}

export function readItop({ connection, config: given }: Endpoint): Itop {
  // An erasure opens any destination without its `query`.
  const { query: _query, ...own } = given as JsonObject;
  const config = configSchema.parse(own);
  const soft = config.soft_delete || undefined;
  return { settings: connectionSchema.parse(connection).settings, config, soft: soft?.enabled ? soft : undefined };
}

export function readColumns({ config }: Itop): string[] {
  return [
    ...new Set([
      ...config.unique_columns,
      ...config.comparison_columns,
      ...config.foreign_key_columns,
      ...config.link_columns,
    ]),
  ];
}

export function writtenColumns(itop: Itop): string[] {
  return readColumns(itop).filter((name) => name !== "id" && !itop.config.link_columns.includes(name));
}
