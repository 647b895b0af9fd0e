// What libpq's sslmode and its companions mean, as options for Node's TLS.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ConnectionOptions, SecureVersion } from "node:tls";
import type { Parameters } from "./parameters.js";

/** "prefer" is unchecked TLS if the server offers it, which the driver settles on one connection. */
export type Encryption = ConnectionOptions | "prefer" | false;

export const UNCHECKED = { rejectUnauthorized: false };

/** The parameters that are used up here. */
export const isForEncryption = (name: string) =>
  /^(ssl(mode|rootcert|cert|certmode|key|password|crl|sni|_m(in|ax)_protocol_version)|servername)$/.test(name);

function tlsOptions(parameters: Parameters, optional: boolean): ConnectionOptions {
  const mode = parameters.get("sslmode");
  function file(name: string, usual: string): Buffer | undefined {
    const named = parameters.get(name);
    const path = named ?? join(homedir(), ".postgresql", usual);
    // libpq skips any file that is missing. One that is named is never skipped where encryption is required.
    return named !== "system" && (existsSync(path) || (named && !optional)) ? readFileSync(path) : undefined;
  }
  const ca = file("sslrootcert", "root.crt");
  const cert = parameters.get("sslcertmode") === "disable" ? undefined : file("sslcert", "postgresql.crt");
  const options: ConnectionOptions = {
    ca,
    crl: ca && file("sslcrl", "root.crl"),
    cert,
    key: cert && file("sslkey", "postgresql.key"),
    passphrase: parameters.get("sslpassword"),
    minVersion: parameters.get("ssl_min_protocol_version") as SecureVersion | undefined,
    maxVersion: parameters.get("ssl_max_protocol_version") as SecureVersion | undefined,
    servername: parameters.get("servername") ?? (parameters.get("sslsni") === "0" ? "" : undefined),
    // Anyone can get a certificate from a public authority, so without a private one the name is checked too.
    checkServerIdentity: ca && mode !== "verify-full" ? () => undefined : undefined,
    ...(!ca && !mode?.startsWith("verify") && UNCHECKED),
  };
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}

/** In the order to try them. */
export function encryptionsOf(parameters: Parameters): Encryption[] {
  const mode = parameters.get("sslmode");
  if (mode === "disable") return [false];
  const optional = mode === "allow" || mode === "prefer";
  const tls = tlsOptions(parameters, optional);
  if (!optional) return [tls];
  if (mode === "allow") return [false, tls];
  return [Object.keys(tls).every((name) => name in UNCHECKED) ? "prefer" : tls, false];
}
