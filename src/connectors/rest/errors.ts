import { codeOf, messageOf, quote, RowtrailError, redact, visible } from "../../base/index.js";

/** The API couldn't be reached, or refused. */
export function requestFailed(message: string, transient = false): RowtrailError {
  return new RowtrailError("REQUEST_FAILED", message, { transient });
}

/** The API answered with something other than rows. */
export function badAnswer(message: string): RowtrailError {
  return new RowtrailError("BAD_ANSWER", message);
}

export function incomplete(message: string, transient = false): RowtrailError {
  return new RowtrailError("INCOMPLETE_READ", message, { transient });
}

/** A URL for a message: without its user and query, where credentials travel. */
export function shownUrl(url: URL): string {
  return redact(url.origin + url.pathname);
}

/** An API's own words. They may echo a credential, which has to be hidden before shortening cuts it in two. */
export function excerpt(text: string): string {
  return quote(redact(text.slice(0, 16_384)).replace(/\s+/g, " ").trim());
}

const LONG_EXCERPT = 300;

export function longExcerpt(text: string): string {
  const line = redact(text.slice(0, 16_384)).replace(/\s+/g, " ").replaceAll('"', "'").trim();
  return visible(JSON.stringify(line.length > LONG_EXCERPT ? `${line.slice(0, LONG_EXCERPT)}…` : line));
}

export function connectionFault(url: URL, error: unknown): RowtrailError {
  const code = codeOf(error) ?? "";
  const cause = redact(messageOf(error));
  if (/CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(code)) {
    const advice = "Name its authority's certificate in NODE_EXTRA_CA_CERTS, or set ignore_certificates: true.";
    return requestFailed(`the certificate of ${url.host} isn't trusted (${cause}). ${advice}`);
  }
  if (code === "EPROTO" || code.startsWith("ERR_SSL")) {
    return requestFailed(`no TLS connection could be made to ${url.host}. Check that it speaks https on that port.`);
  }
  if (code === "ENOTFOUND") return requestFailed(`${url.host}, or the proxy to it, has no address. Check the name.`);
  if (code === "UND_ERR_INVALID_ARG" || code === "UND_ERR_NOT_SUPPORTED") {
    return requestFailed(`the request can't be sent (${cause}). Check its headers.`);
  }
  if (code === "ECONNREFUSED") {
    return requestFailed(`${url.host} refused the connection. Check the address, and that the API is up.`, true);
  }
  return requestFailed(`the connection to ${url.host} broke before the whole answer came (${cause}). Try again.`, true);
}
