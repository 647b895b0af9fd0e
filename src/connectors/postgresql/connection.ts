import { resolve } from "node:path";
import { unescape as unescapeUrl } from "node:querystring";
import * as z from "zod";
import { rememberSecret } from "../../config/secrets.js";
import { RowtrailError } from "../../rows/errors.js";
import { isPlaceholder, NAMES_A_SERVER, type ServerSettings, serverSettings } from "../database/settings.js";

const URL_FORM =
  /^(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?:\/\/(?:([^:/?]*)(?::([^/?]*))?@)?([^/?@]*)(?:\/([^?@]*))?(?:\?(.*))?$/is;
const PAIR = /\s*(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|([^\s']*))\s*/gsy;
const FILES = ["sslrootcert", "sslcert", "sslkey"];
/** Options of other drivers, which the server would refuse as unknown settings. */
const IGNORED = ["pgbouncer", "schema", "connection_limit", "gssencmode", "keepalives", "keepalives_idle", "supa"];

const ADVICE =
  "Write the connection string as postgresql://user:password@host:5432/database, with any / ? or % in the password percent-encoded";

/** libpq's parameters, from a URL or from `host=… dbname=…`; undefined if it is neither. */
function parameters(text: string): Map<string, string> | undefined {
  const url = URL_FORM.exec(text.trim());
  if (url) {
    const [, user, password, hosts = "", dbname, query] = url;
    if (!hosts.split(",").every((host) => /^(\[[^\]]*\]|[^:]*)(:\d*)?$/.test(host))) return undefined;
    const parts = Object.entries({ user, password, host: hosts, dbname });
    const given = parts.flatMap(([name, value]) => (value ? [[name, unescapeUrl(value)] as const] : []));
    return new Map([...given, ...new URLSearchParams(query?.replaceAll("+", "%2B"))]);
  }
  const pairs = [...text.matchAll(PAIR)];
  if (pairs.map(([pair]) => pair).join("") !== text || /^\s*\w+=[^\s']*;/.test(text)) return undefined;
  return new Map(pairs.map(([, name = "", quoted, bare]) => [name, quoted?.replace(/\\(.)/gs, "$1") ?? bare ?? ""]));
}

export const connectionSchema = z.strictObject({
  settings: z
    .strictObject({
      ...serverSettings,
      connection_string: serverSettings.connection_string.refine(
        (text) => text === undefined || isPlaceholder(text) || parameters(text),
        ADVICE,
      ),
      sslmode: z.enum(["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]).optional(),
    })
    .refine(...NAMES_A_SERVER),
});

/** The URL for the driver, and a label without secrets. */
export function addressOf(settings: ServerSettings & { sslmode?: string }, directory: string) {
  const { connection_string: text, host, port, username: user, password, database: dbname, sslmode } = settings;
  const separate = Object.entries({ host, port, user, password, dbname });
  const given = text
    ? parameters(text)
    : new Map(separate.flatMap(([name, value]) => (value ? [[name, String(value)] as const] : [])));
  if (!given) throw new RowtrailError("BAD_CONFIG", `${ADVICE}.`);
  rememberSecret(given.get("password"));
  if (sslmode) given.set("sslmode", sslmode);
  // As in libpq: encrypt when the server can.
  if (!process.env.PGSSLMODE && !["sslmode", "ssl", ...FILES].some((name) => given.has(name))) {
    given.set("sslmode", "prefer");
  }
  for (const name of IGNORED) given.delete(name);
  for (const name of FILES) {
    const file = given.get(name);
    if (file && file !== "system") given.set(name, resolve(directory, file));
  }
  const hosts = given.get("host") ?? process.env.PGHOST ?? "localhost";
  const suffix = /:\d+$/.test(hosts) ? "" : `:${given.get("port") ?? process.env.PGPORT ?? 5432}`;
  const label = `${hosts}${suffix}/${given.get("dbname") ?? process.env.PGDATABASE ?? given.get("user") ?? ""}`;
  return { url: `postgres://?${new URLSearchParams([...given])}`, label };
}
