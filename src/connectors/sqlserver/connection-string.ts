import { unescape as unescapeUrl } from "node:querystring";
import { RowtrailError, suggest } from "../../base/index.js";

/** Each setting with its other names in ADO.NET, ODBC, JDBC and URLs. Case, spaces and underscores don't count. */
const SYNONYMS = {
  server: ["Server", "Data Source", "Host", "Address", "Addr", "Network Address", "serverName"],
  port: ["Port", "portNumber"],
  instance: ["Instance", "instanceName"],
  database: ["Database", "Initial Catalog", "databaseName"],
  user: ["User ID", "User", "UID", "Username"],
  password: ["Password", "PWD"],
  domain: ["Domain"],
  encrypt: ["Encrypt"],
  trust: ["TrustServerCertificate"],
  certificateHost: ["HostNameInCertificate"],
  integrated: ["Integrated Security", "Trusted_Connection"],
  authentication: ["Authentication"],
  tenant: ["Tenant ID"],
  connectTimeout: ["Connect Timeout", "Connection Timeout", "Timeout", "loginTimeout"],
  application: ["Application Name", "App", "App Name"],
  intent: ["ApplicationIntent"],
  multiSubnet: ["MultiSubnetFailover"],
  packetSize: ["Packet Size"],
  odbc: ["odbc_connect"],
  // These tune other drivers, and change nothing about where to connect or how safely.
  ignored: [
    ...["Driver", "Provider", "Persist Security Info", "MultipleActiveResultSets", "MARS_Connection", "Pooling"],
    ...["Min Pool Size", "Max Pool Size", "Connection Lifetime", "Load Balance Timeout", "Enlist", "Command Timeout"],
    ...["Request Timeout", "ConnectRetryCount", "ConnectRetryInterval", "Workstation ID", "WSID", "Language"],
    ...["Current Language", "charset", "autocommit", "TDS_Version", "LongAsMax", "Asynchronous Processing"],
    ...["TransparentNetworkIPResolution", "Type System Version", "Network Library"],
  ],
};

export type Keyword = keyof typeof SYNONYMS;
export type Keywords = Partial<Record<Keyword, string>>;

const squeezed = (name: string) => name.toLowerCase().replace(/[\s_]/g, "");
const KEYWORDS = new Map(
  Object.entries(SYNONYMS).flatMap(([keyword, names]) => names.map((name) => [squeezed(name), keyword as Keyword])),
);

/** Messages quote no part of the string: a mistake in it can put a piece of the password anywhere. */
export function badConnection(fault: string): RowtrailError {
  return new RowtrailError("BAD_CONFIG", fault);
}

function keywordsOf(pairs: Iterable<[string, string]>): Keywords {
  const found: Keywords = {};
  for (const [at, [name, value]] of [...pairs].entries()) {
    const keyword = KEYWORDS.get(squeezed(name));
    if (!keyword) {
      const nearest = suggest(name, Object.values(SYNONYMS).flat());
      const advice = nearest.endsWith("?") ? nearest : "Remove it, and put a value that holds a ; in {braces}.";
      throw badConnection(`Setting ${at + 1} of the connection string has a name that isn't supported. ${advice}`);
    }
    found[keyword] = value;
  }
  return found;
}

const PAIR =
  /[\s;]*([^=;]+?)\s*=\s*(?:\{((?:[^}]|\}\})*)\}|"((?:[^"]|"")*)"|'((?:[^']|'')*)'|([^;]*?))\s*(?:;[\s;]*|$)/gy;

function parsePairs(text: string): Keywords {
  const matches = [...text.matchAll(PAIR)];
  if (matches.map(([pair]) => pair).join("") !== text) {
    const forms =
      "Server=host,1433;Database=name;User ID=user;Password={password} or mssql://user:password@host/database";
    throw badConnection(`Write the connection string as ${forms}.`);
  }
  return keywordsOf(
    matches.map(([, name = "", braced, double, single, bare = ""]) => [
      name,
      braced?.replaceAll("}}", "}") ?? double?.replaceAll('""', '"') ?? single?.replaceAll("''", "'") ?? bare,
    ]),
  );
}

const SCHEME = /^(?:jdbc:)?(mssql(?:\+\w+)?|sqlserver):\/\//i;
const PLACE = String.raw`((?:\[[^\]]*\]|[^:/?@;]*))(?::(\d+))?(?:/([^?@]*))?(?:\?(.*))?$`;
/** The second form takes a password whose / or ? wasn't percent-encoded, as SQLAlchemy does. */
const URL_FORMS = ["[^/?]*", ".*"].map((password) => new RegExp(`^(?:([^:/?]*)(?::(${password}))?@)?${PLACE}`, "s"));

function parseUrl(scheme: string, rest: string): Keywords {
  const jdbc = /^([^;@/?:]*)(?::(\d+))?;(.*)$/s.exec(rest);
  if (jdbc) return { server: jdbc[1], port: jdbc[2], ...parsePairs(jdbc[3] ?? "") };
  const match = URL_FORMS.map((form) => form.exec(rest)).find(Boolean);
  if (!match) throw badConnection("Write the URL as mssql://user:password@host:1433/database.");
  const [user, password, server, port, path] = match.slice(1, 6).map((part) => (part ? unescapeUrl(part) : undefined));
  const query = keywordsOf(new URLSearchParams(match[6]));
  if (query.odbc) return parsePairs(query.odbc);
  // mssql://host/instance/database, and sqlserver://host/instance?database=name.
  const segments = path?.split("/").filter(Boolean) ?? [];
  const database = scheme.toLowerCase() === "sqlserver" && query.database ? undefined : segments.pop();
  return { user, password, server, port, instance: segments[0], database, ...query };
}

export function parseConnectionString(text: string): Keywords {
  const trimmed = text.trim();
  const scheme = SCHEME.exec(trimmed);
  return scheme ? parseUrl(scheme[1] ?? "", trimmed.slice(scheme[0].length)) : parsePairs(trimmed);
}
