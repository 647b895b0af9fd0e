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
      .describe("A host, which is reached by https, or an address such as `http://intranet/itop`."),
    username: z.string().min(1).describe("A user with the profile REST Services User."),
    password: z.string().describe("That user's password."),
    verify_ssl: flag.default(true).describe("`false` accepts any TLS certificate. Default: true."),
    skip_credentials_verification: flag.default(false).describe("Don't ask for core/check_credentials before a read."),
    timeoutSeconds: z.number().positive().max(3_600).optional().describe("How long iTop may be silent. Default: 55."),
    requestsPerSecond: z.number().positive().optional().describe("The most requests to send in a second."),
    settleSeconds,
  }),
});

const softDelete = z.strictObject({
  enabled: z.boolean().default(false).describe("Turns it on."),
  field: code.default("status").describe("The attribute that holds the mark. `oql_key` mustn't mention it."),
  active_value: z
    .string()
    .default("enabled")
    .describe("Given to new and revived objects. An object with any other value counts as deleted."),
  inactive_value: z.string().default("inactive").describe("Written by a delete."),
});

const TYPES =
  "Int8 Int16 Int32 Int64 UInt8 UInt16 UInt32 UInt64 Float32 Float64 Decimal Utf8 String Boolean Date Datetime Time Categorical Enum Duration Binary Struct List Array Object";

export const configSchema = z
  .strictObject({
    datamodel: code.describe("The class."),
    oql_key: z
      .string()
      .regex(/^\s*SELECT\s/, "must be an OQL query, such as SELECT Server")
      .describe("The OQL query that selects this pipeline's objects."),
    unique_columns: z
      .array(code)
      .min(1)
      .describe("The attributes that tell objects apart, and a source's default key."),
    comparison_columns: z.array(code).describe("Attributes that are read and written."),
    link_columns: codes.describe("Attributes that are only read, such as `organization_name`."),
    skip_columns: codes.describe("Written when an object is created, and never updated."),
    foreign_key_columns: codes.describe("External keys, which are read and written. NULL is written as 0."),
    type_overrides: z
      .record(code, z.enum(TYPES.split(" ")))
      .nullish()
      .describe("V1 types by attribute, such as `{nb_u: Int32}`. iTop gives nearly everything as text."),
    soft_delete: z
      .union([softDelete, z.literal(false)])
      .nullish()
      .describe("Mark objects instead of deleting them."),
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
