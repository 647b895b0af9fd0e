// Reads a connection string as libpq does. The store and the connectors share this.
import { isIP } from "node:net";
import { resolve } from "node:path";
import { unescape as unescapeUrl } from "node:querystring";
import { RowtrailError, rememberSecret } from "../../base/index.js";

export type Parameters = Map<string, string>;

const URL_FORM =
  /^(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?:\/\/(?:([^:/?]*)(?::([^/?]*))?@)?([^/?@]*)(?:\/([^?@]*))?(?:\?(.*))?$/is;
const PAIR = /\s*(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|([^\s']*))\s*/gsy;

/** From a URL or from `host=… dbname=…`; undefined if it is neither. */
export function readParameters(text: string): Parameters | undefined {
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

export const SSL_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const;
const TLS_VERSIONS = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
const FILES = ["sslrootcert", "sslcert", "sslkey", "sslcrl"];

const CHOICES: Record<string, readonly string[]> = {
  sslmode: SSL_MODES,
  sslnegotiation: ["postgres", "direct"],
  sslcertmode: ["disable", "allow"],
  ssl_min_protocol_version: TLS_VERSIONS,
  ssl_max_protocol_version: TLS_VERSIONS,
  gssencmode: ["disable", "prefer"],
  channel_binding: ["disable", "prefer", "require"],
  target_session_attrs: ["any", "read-write", "read-only", "primary", "standby", "prefer-standby"],
  load_balance_hosts: ["disable", "random"],
};

/** The driver reads those for the host, the user and the like itself. */
const VARIABLES = {
  ...Object.fromEntries(
    [...Object.keys(CHOICES), ...FILES, "sslsni", "options"].map((name) => [
      name,
      `PG${name.replaceAll("_", "").toUpperCase()}`,
    ]),
  ),
  connect_timeout: "PGCONNECT_TIMEOUT",
  application_name: "PGAPPNAME",
};

const modeOf = (ssl: string) => (/^(true|1)$/.test(ssl) ? "verify-full" : /^(false|0)$/.test(ssl) ? "disable" : ssl);

/** What JDBC, Prisma and Rails call libpq's parameters, and libpq's own older names. */
const SYNONYMS: Record<string, (value: string) => [name: string, value: string | undefined]> = {
  ssl: (value) => ["sslmode", modeOf(value)],
  requiressl: (value) => ["sslmode", value === "1" ? "require" : undefined],
  // Prisma's `schema` is one name, spelt exactly.
  schema: (value) => ["search_path", `"${value.replaceAll('"', '""')}"`],
  currentSchema: (value) => ["search_path", value],
  schema_search_path: (value) => ["search_path", value],
  ApplicationName: (value) => ["application_name", value],
  connectTimeout: (value) => ["connect_timeout", value],
};

/** They tune what Rowtrail does in its own way, and change nothing about where to connect or how safely. */
const IGNORED = [
  ...["keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"],
  ...["client_encoding", "fallback_application_name", "sslcompression", "gssencmode", "gsslib", "gssdelegation"],
  ...["krbsrvname", "pgbouncer", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size", "supa"],
  ...["prepareThreshold", "reWriteBatchedInserts", "tcpKeepAlive", "socketTimeout", "loginTimeout", "uselibpqcompat"],
  ...["pool", "encoding"],
];

const UNSUPPORTED = {
  service: "Give the host, the database and the user in the connection string.",
  passfile: "Name the file in the environment variable PGPASSFILE.",
  sslcrldir: "Name one file with sslcrl.",
  sslaccept: "Use sslmode=verify-full to check the certificate, or sslmode=require not to.",
  requirepeer: "Remove it.",
  replication: "Remove it.",
};

const bad = (message: string) => new RowtrailError("BAD_CONFIG", message);

/** `hostaddr` is where to connect, and `host` is then only the name in the certificate. */
function applyAddress(parameters: Parameters, address: string): void {
  const [, name, port = ""] = /^([^:,]*)(:\d*)?$/.exec(parameters.get("host") ?? "") ?? [];
  if (!isIP(address) || name === undefined)
    throw bad("hostaddr must be one IP address. Name several servers with host.");
  if (name && !isIP(name)) parameters.set("servername", name);
  parameters.set("host", `${isIP(address) === 6 ? `[${address}]` : address}${port}`).delete("hostaddr");
}

/** The parameters under libpq's names, checked, and completed from the environment. Paths start from `directory`. */
export function settleParameters(given: Parameters, directory: string): Parameters {
  const parameters = new Map([...given].filter(([, value]) => value !== ""));
  const suggest = (name: string, value: string | undefined) => {
    if (value && !parameters.has(name)) parameters.set(name, value);
  };
  for (const name of ["password", "sslpassword"]) rememberSecret(parameters.get(name));
  for (const [synonym, translate] of Object.entries(SYNONYMS)) {
    const value = parameters.get(synonym);
    if (value !== undefined) suggest(...translate(value));
    parameters.delete(synonym);
  }
  for (const [name, variable] of Object.entries(VARIABLES)) suggest(name, process.env[variable]);
  if (process.env.PGSSL) suggest("sslmode", modeOf(process.env.PGSSL));
  // Whoever names a certificate expects encryption, though libpq would go without.
  suggest("sslmode", FILES.some((name) => given.get(name)) ? "require" : "prefer");
  for (const [name, advice] of Object.entries(UNSUPPORTED)) {
    if (parameters.has(name)) throw bad(`The connection parameter ${name} isn't supported. ${advice}`);
  }
  for (const [name, choices] of Object.entries(CHOICES)) {
    const value = parameters.get(name);
    if (value && !choices.includes(value)) throw bad(`${name} must be one of ${choices.join(", ")}.`);
  }
  if (!/^\d+$/.test(parameters.get("connect_timeout") ?? "0")) throw bad("connect_timeout must be whole seconds.");
  if (parameters.get("sslrootcert") === "system") parameters.set("sslmode", "verify-full");
  for (const name of IGNORED) parameters.delete(name);
  for (const name of FILES) {
    const file = parameters.get(name);
    if (file && file !== "system") parameters.set(name, resolve(directory, file));
  }
  const address = parameters.get("hostaddr");
  if (address) applyAddress(parameters, address);
  return parameters;
}

export const urlOf = (parameters: Parameters) => `postgres://?${new URLSearchParams([...parameters])}`;

/** The reverse of `urlOf`. */
export const parametersOf = (url: string): Parameters => new Map(new URL(url).searchParams);
