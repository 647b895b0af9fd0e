// From the connection settings to a server. Pure.
import { resolve } from "node:path";
import * as z from "zod";
import { messageOf, quote, RowtrailError, rememberSecret } from "../../base/index.js";
import { filled, isPlaceholder, NAMES_A_SERVER, serverSettings } from "../database/settings.js";

/** From the weakest. */
const SSL_MODES = ["disable", "prefer", "require", "verify-ca", "verify-full"] as const;
type SslMode = (typeof SSL_MODES)[number];

const settingsSchema = z.strictObject({
  ...serverSettings,
  sslmode: z
    .enum(SSL_MODES)
    .optional()
    .describe("Whether to encrypt, and to check the certificate. Default: prefer, or verify-ca if there is an ssl_ca"),
  ssl_ca: filled.optional().describe("The file of the authority that signed the server's certificate"),
  no_hidden_foreign_keys: z
    .boolean()
    .optional()
    .describe("No database that this user can't see has foreign keys to the tables that are written"),
});
type Settings = z.infer<typeof settingsSchema>;

export interface Server {
  host: string;
  port: number;
  /** A Unix socket, in place of those two. */
  path: string | undefined;
  user: string;
  password: string | undefined;
  database: string;
  connectSeconds: number;
  /** `ca`, `cert` and `key` are paths. */
  tls: { mode: SslMode; ca?: string; cert?: string; key?: string; passphrase?: string };
  allowPublicKeyRetrieval: boolean;
  noHiddenKeys: boolean;
  /** These two have no secrets. The label ends with the database. */
  place: string;
  label: string;
}

const bad = (message: string) => new RowtrailError("BAD_CONFIG", message);

const URL_PARTS =
  /^(?:jdbc:)?(?:mysql|mariadb)[\w+]*:\/\/(?:([^:/?]*)(?::([^/?]*))?@)?(?:\[([\da-f:.]+)\]|([^/:?@,]*))(?::(\d+))?(?:\/([^?/@]*))?(?:\?(.*))?$/is;

/** Each parameter, and then what other drivers call it. Case, dashes and underscores don't count. */
const PARAMETERS = [
  "user username",
  "password",
  "database db",
  "socket unixsocket socketpath",
  "connecttimeout",
  "allowpublickeyretrieval",
  "sslmode",
  "sslca sslrootcert serversslcert",
  "sslcert",
  "sslkey",
  "sslpassword sslkeypassword",
  "ssl tls",
  "usessl requiressl",
  "ssldisabled",
  "sslverifycert verifyservercertificate",
  "sslverifyidentity sslcheckhostname sslverifyservercert",
].map((names) => names.split(" "));

/** These only tune another driver. */
const IGNORED =
  /^(charset|characterencoding|collation|useunicode|binaryprefix|autocommit|autoreconnect|(server)?timezone|parsetime|(read|write|socket|pool)timeout|connectionlimit|programname|localinfile|zerodatetimebehavior)$/;

function decoded(text: string | undefined): string | undefined {
  try {
    return text && decodeURIComponent(text);
  } catch {
    // SQLAlchemy leaves a percent sign that starts no escape.
    return text;
  }
}

/** SQLAlchemy lets a password hold / and ?. Taken as it stands, its end would be shown as a database or a parameter. */
function withPasswordEncoded(url: string): string {
  const [, start, password = "", rest] = /^([^/]*\/\/[^:/?@[]*:)(.*)(@[^@]*)$/s.exec(url) ?? [];
  // The @ may be in a parameter's value instead.
  const isParameter = /^(.*@[^/?]*|\d+)(\/[^?]*)?\?(.*&)?(user(name)?|password|ssl\w*|\w*socket\w*)=/is.test(password);
  return start && !isParameter ? `${start}${password.replace(/[/?]/g, encodeURIComponent)}${rest}` : url;
}

function partsOf(url: string): Map<string, string | undefined> {
  const [whole, user, password, address, host, port, database, query = ""] =
    URL_PARTS.exec(withPasswordEncoded(url.trim())) ?? [];
  if (!whole) throw bad("Write the connection string as mysql://user:password@host:3306/database.");
  rememberSecret(password);
  const parts = new Map(Object.entries({ user, password, host: address ?? host, port, database }));
  for (const [name, value] of parts) parts.set(name, decoded(value));
  for (const pair of query.split("&").filter(Boolean)) {
    const [, given = "", value = ""] = /^([^=]*)=?(.*)$/s.exec(pair) ?? [];
    const plain = given.toLowerCase().replace(/[-_]/g, "");
    const name = PARAMETERS.find((names) => names.includes(plain))?.[0];
    // JDBC and mysql2 count milliseconds.
    if (given === "connectTimeout") parts.set(plain, String(Math.ceil(Number(value) / 1000)));
    else if (name) parts.set(name, decoded(value));
    else if (!IGNORED.test(plain))
      throw bad(`The connection string has the unknown parameter ${quote(given)}. Remove it.`);
  }
  return parts;
}

function flag(parts: Map<string, string | undefined>, name: string): boolean | undefined {
  const value = parts.get(name);
  if (value === undefined) return undefined;
  if (/^(true|yes|on|1|false|no|off|0)$/i.test(value)) return /^(true|yes|on|1)$/i.test(value);
  throw bad(`${name} in the connection string must be true or false.`);
}

function whole(name: string, value: string | undefined, most: number): number | undefined {
  if (value === undefined) return undefined;
  if (/^\d+$/.test(value) && Number(value) <= most) return Number(value);
  throw bad(`${name} must be a whole number, at most ${most}.`);
}

/** Of the older flags, the strictest counts. */
function sslModeOf(parts: Map<string, string | undefined>): SslMode {
  const given = parts.get("sslmode")?.toLowerCase().replace("_", "-").replace("identity", "full");
  if (given !== undefined) {
    const mode = SSL_MODES.find((each) => [each, `${each}d`, `${each}red`].includes(given));
    if (mode) return mode;
    throw bad("ssl-mode in the connection string must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY.");
  }
  if (flag(parts, "ssl") || flag(parts, "sslverifyidentity")) return "verify-full";
  if (flag(parts, "sslverifycert") || parts.get("sslca")) return "verify-ca";
  if (flag(parts, "usessl") || parts.get("sslcert")) return "require";
  const isOff = flag(parts, "ssldisabled") || flag(parts, "ssl") === false || flag(parts, "usessl") === false;
  return isOff || parts.get("socket") ? "disable" : "prefer";
}

export function mysqlServerOf(settings: Settings, directory = "."): Server {
  const { connection_string: url, username, port: given, sslmode, ssl_ca, no_hidden_foreign_keys, ...rest } = settings;
  const parts = url ? partsOf(url) : new Map(Object.entries({ ...rest, user: username, port: given?.toString() }));
  if (sslmode) parts.set("sslmode", sslmode);
  if (ssl_ca) parts.set("sslca", ssl_ca);
  const [user, password, database, passphrase] = ["user", "password", "database", "sslpassword"].map((name) =>
    parts.get(name),
  );
  for (const secret of [password, passphrase]) rememberSecret(secret);
  if (!user) throw bad("Name a user: mysql://user:password@host/database, or username beside host.");
  if (!database) throw bad("Name a database: mysql://user:password@host/database, or database beside host.");
  const [path, ca, cert, key] = ["socket", "sslca", "sslcert", "sslkey"]
    .map((name) => parts.get(name))
    .map((file) => (file ? resolve(directory, file) : undefined));
  const [host, port] = [parts.get("host") || "localhost", whole("The port", parts.get("port"), 65_535) ?? 3306];
  const place = path ?? `${host.includes(":") ? `[${host}]` : host}:${port}`;
  return {
    host,
    port,
    path,
    user,
    password,
    database,
    connectSeconds: whole("connect_timeout", parts.get("connecttimeout"), 86_400) || 15,
    tls: { mode: sslModeOf(parts), ca, cert, key, passphrase },
    allowPublicKeyRetrieval: flag(parts, "allowpublickeyretrieval") ?? false,
    noHiddenKeys: no_hidden_foreign_keys ?? false,
    place,
    label: `${place}/${database}`,
  };
}

export const connectionSchema = z.strictObject({
  settings: settingsSchema.refine(...NAMES_A_SERVER).superRefine((settings, context) => {
    if (isPlaceholder(settings.connection_string)) return;
    try {
      if (settings.connection_string ?? settings.host) mysqlServerOf(settings);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error).replace(/\.$/, "") });
    }
  }),
});
