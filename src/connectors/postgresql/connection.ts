import * as z from "zod";
import { RowtrailError } from "../../base/index.js";
import { isPlaceholder, NAMES_A_SERVER, type ServerSettings, serverSettings } from "../database/settings.js";
import { readParameters, SSL_MODES, settleParameters, urlOf } from "./parameters.js";

const ADVICE =
  "Write the connection string as postgresql://user:password@host:5432/database, with any / ? or % in the password percent-encoded";

export const connectionSchema = z.strictObject({
  settings: z
    .strictObject({
      ...serverSettings,
      connection_string: serverSettings.connection_string.refine(
        (text) => text === undefined || isPlaceholder(text) || readParameters(text),
        ADVICE,
      ),
      sslmode: z
        .enum(SSL_MODES)
        .optional()
        .describe("Whether to encrypt, and to check the certificate. Default: prefer"),
    })
    .refine(...NAMES_A_SERVER),
});

/** The settled parameters as a URL, and a label without secrets. */
export function addressOf(settings: ServerSettings & { sslmode?: string }, directory: string) {
  const { connection_string: text, host, port, username: user, password, database: dbname, sslmode } = settings;
  const separate = Object.entries({ host, port, user, password, dbname });
  const given = text
    ? readParameters(text)
    : new Map(separate.flatMap(([name, value]) => (value ? [[name, String(value)] as const] : [])));
  if (!given) throw new RowtrailError("BAD_CONFIG", `${ADVICE}.`);
  if (sslmode) given.set("sslmode", sslmode);
  const hosts = given.get("host") ?? given.get("hostaddr") ?? process.env.PGHOST ?? "localhost";
  const suffix = /:\d+$/.test(hosts) ? "" : `:${given.get("port") ?? process.env.PGPORT ?? 5432}`;
  const label = `${hosts}${suffix}/${given.get("dbname") ?? process.env.PGDATABASE ?? given.get("user") ?? ""}`;
  // The label is part of a table's identity, and the same name in another schema is another table.
  const schema = given.get("schema") || given.get("currentSchema") || given.get("schema_search_path") || "public";
  return {
    url: urlOf(settleParameters(given, directory)),
    label: schema === "public" ? label : `${label}?schema=${schema}`,
  };
}
