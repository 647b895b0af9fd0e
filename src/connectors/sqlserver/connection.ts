import type { config as DriverConfig } from "mssql";
import * as z from "zod";
import { messageOf, rememberSecret } from "../../base/index.js";
import { isPlaceholder, NAMES_A_SERVER, serverSettings } from "../database/settings.js";
import { badConnection, type Keywords, parseConnectionString } from "./connection-string.js";
import { certificateName } from "./encryption.js";

const settingsSchema = z.strictObject({
  ...serverSettings,
  encrypt: z.boolean().optional().describe("Send nothing to a server that can't encrypt. Default: true"),
  trustServerCertificate: z.boolean().optional().describe("Accept any certificate. Default: false"),
  isolation: z
    .enum(["snapshot", "read committed", "serializable"])
    .optional()
    .describe("The isolation level of reads. Default: snapshot if the database allows it, else read committed"),
});

type Settings = z.infer<typeof settingsSchema>;

export interface Server {
  config: DriverConfig;
  isolation: Settings["isolation"];
  /** HostNameInCertificate. */
  certificateHost?: string;
  /** Without secrets. */
  label: string;
}

function flag(name: string, value: string | undefined): boolean | undefined {
  if (value === undefined) return undefined;
  if (/^(true|yes|on|1|sspi|mandatory)$/i.test(value)) return true;
  if (/^(false|no|off|0|optional|disable)$/i.test(value)) return false;
  throw badConnection(`${name} in the connection string must be true or false.`);
}

function whole(name: string, value: string | undefined, most: number): number | undefined {
  if (value === undefined) return undefined;
  if (/^\d+$/.test(value) && Number(value) <= most) return Number(value);
  throw badConnection(`${name} must be a whole number, at most ${most}.`);
}

/** `tcp:host\instance,1433` and all that is less than that. */
function placeOf({ server = "", port, instance }: Keywords) {
  if (/^(np|lpc|admin):|^\(localdb\)/i.test(server)) {
    throw badConnection("Only TCP connections are supported. Give the server as host,port.");
  }
  const address = server.replace(/^tcp:/i, "").trim();
  const parts = /^(?:\[([^\]]+)\]|([^\\,:]+|[\da-f:]+))(?:\\([^,:]+))?(?:\s*[,:]\s*(\d+))?$/i.exec(address);
  if (!parts) throw badConnection("Give the server as Server=host, Server=host,1433 or Server=host\\instance.");
  const host = (parts[1] ?? parts[2] ?? "").trim().replace(/^(\.|\(local\))$/i, "localhost");
  const number = whole("The port", parts[4] ?? port, 65_535);
  // A port reaches an instance directly, without asking SQL Server Browser.
  const instanceName = number === undefined ? (parts[3] ?? instance) : undefined;
  return { host, instanceName, port: instanceName ? undefined : (number ?? 1433) };
}

function authenticationOf(keywords: Keywords): DriverConfig["authentication"] {
  const { user, password = "", tenant } = keywords;
  const method = keywords.authentication?.toLowerCase().replace(/\s/g, "") ?? "sqlpassword";
  if (method === "activedirectorydefault")
    return { type: "azure-active-directory-default", options: { clientId: user } };
  if (method === "activedirectorymanagedidentity" || method === "activedirectorymsi") {
    return { type: "azure-active-directory-msi-vm", options: { clientId: user } };
  }
  if (method === "activedirectoryserviceprincipal") {
    if (!user || !tenant) throw badConnection("A service principal needs User ID, Password and Tenant ID.");
    const options = { clientId: user, clientSecret: password, tenantId: tenant };
    return { type: "azure-active-directory-service-principal-secret", options };
  }
  if (method !== "sqlpassword") {
    const choices = "Sql Password, or Active Directory Default, Managed Identity or Service Principal";
    throw badConnection(`Authentication in the connection string must be ${choices}.`);
  }
  const [, domain = keywords.domain, userName] = /^(?:([^\\]+)\\)?(.+)$/s.exec(user ?? "") ?? [];
  if (flag("Integrated Security", keywords.integrated) && !domain) {
    throw badConnection(
      "Integrated Security isn't supported. For a Windows account, give User ID=DOMAIN\\user and Password.",
    );
  }
  if (!userName) throw badConnection("Name a user: User ID in the connection string, or username beside host.");
  return domain
    ? { type: "ntlm", options: { userName, password, domain } }
    : { type: "default", options: { userName, password } };
}

export function serverOf(settings: Settings): Server {
  const { connection_string: text, host: server, username: user, password, database } = settings;
  const keywords = text
    ? parseConnectionString(text)
    : { server, port: settings.port?.toString(), user, password, database };
  rememberSecret(keywords.password);
  const { host, port, instanceName } = placeOf(keywords);
  const strict = settings.encrypt !== false && keywords.encrypt?.toLowerCase() === "strict";
  const trustServerCertificate =
    settings.trustServerCertificate ?? flag("TrustServerCertificate", keywords.trust) ?? false;
  const options = {
    instanceName,
    encrypt: strict ? ("strict" as const) : (settings.encrypt ?? flag("Encrypt", keywords.encrypt) ?? true),
    trustServerCertificate,
    serverName: certificateName(keywords.certificateHost, host),
    appName: keywords.application ?? "rowtrail",
    readOnlyIntent: keywords.intent?.toLowerCase() === "readonly",
    multiSubnetFailover: flag("MultiSubnetFailover", keywords.multiSubnet) ?? false,
    packetSize: whole("Packet Size", keywords.packetSize, 32_767) ?? 16_383,
  };
  const config: DriverConfig = {
    server: host,
    port,
    database: keywords.database,
    authentication: authenticationOf(keywords),
    connectionTimeout: 1_000 * (whole("Connect Timeout", keywords.connectTimeout, 86_400) || 15),
    options,
  };
  const label = `${host}${instanceName ? `\\${instanceName}` : `:${port}`}/${keywords.database ?? ""}`;
  return { config, isolation: settings.isolation, certificateHost: keywords.certificateHost, label };
}

export const connectionSchema = z.strictObject({
  settings: settingsSchema.refine(...NAMES_A_SERVER).superRefine((settings, context) => {
    if (isPlaceholder(settings.connection_string)) return;
    try {
      if (settings.connection_string ?? settings.host) serverOf(settings);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error).replace(/\.$/, "") });
    }
  }),
});
