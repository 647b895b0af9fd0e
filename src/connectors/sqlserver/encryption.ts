import type { EventEmitter } from "node:events";
import { isIP } from "node:net";
import type { Connection } from "tedious";

/**
 * The name that a host's certificate must have. `expected` is HostNameInCertificate. A wildcard there also covers the
 * deeper names that Azure redirects to, whose certificates are for those names alone.
 */
export function certificateName(expected: string | undefined, host: string, redirected = false): string {
  const domain = expected?.startsWith("*.") ? expected.slice(1).toLowerCase() : undefined;
  const below = domain && host.toLowerCase().endsWith(domain) ? host.slice(0, -domain.length) : undefined;
  const name = below && (redirected || !below.includes(".")) ? host : (expected ?? host);
  // Node objects to an IP address as a TLS name. With a final dot it doesn't, and still checks it as that address.
  return isIP(name) ? `${name}.` : name;
}

/** Holds a connection that has yet to log in to its settings for encryption, also after a redirect. */
export function keepEncrypted(connection: Connection, expectedName: string | undefined): void {
  const { options } = connection.config;
  // The driver's types leave this event out.
  (connection as EventEmitter).on("rerouting", () => {
    if (connection.routingData) options.serverName = certificateName(expectedName, connection.routingData.server, true);
  });
  // Strict encrypts before anything is said. Otherwise the driver does without if the server says that it can't.
  if (options.encrypt !== true) return;
  const sendLogin = connection.sendLogin7Packet.bind(connection);
  connection.sendLogin7Packet = () => {
    if (connection.messageIo.tlsNegotiationComplete) return sendLogin();
    throw Object.assign(new Error("the server can't encrypt the connection, so no login was sent"), { code: "ENOTLS" });
  };
}
