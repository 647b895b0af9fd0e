import { unescape as unescapeUrl } from "node:querystring";
import { rememberSecret } from "../base/index.js";
import { type ConfigDocument, entriesAt, type Path, valueAt, writtenAt } from "./document.js";

const SECRET_KEY = /^(password|basic_pass|bearer_token|token|secret|clientSecret|webhook)$/;
/** Maps whose keys are the user's own, and the keys in them that look like credentials. */
const OPEN_MAP = /^(token_body|headers|query|body)$/;
const SECRET_MEMBER =
  /secret|passw|pass$|pwd|token$|assertion$|signature$|credential|auth$|authorization|cookie|^(key|sig|appid)$|(api|app|access|auth|subscription|private|licen[cs]e|functions|user)[_-]?key$/i;
const URL_PASSWORD = /^[\w+.:-]+:\/\/[^:/@]*:(.*)@/s;
const PASSWORD_PARAMETER =
  /(?:^|[;?&\s])(?:\w*password|pwd|[\w-]*(?:secret|token|api[_-]?key))\s*=\s*(?:\{((?:[^}]|\}\})*)\}|"([^"]*)"|'([^']*)'|([^;]*))/gi;

/** Whether a header, query parameter or form field of this name is likely to hold a credential. */
export function isCredentialName(name: string): boolean {
  return SECRET_MEMBER.test(name);
}

export function isSecretAt(path: Path): boolean {
  const key = String(path.at(-1));
  if (path.includes("static")) return false;
  return SECRET_KEY.test(key) || (OPEN_MAP.test(String(path.at(-2))) && isCredentialName(key));
}

function rememberEncoded(secret: string | undefined): void {
  rememberSecret(secret);
  rememberSecret(secret && unescapeUrl(secret));
}

export function rememberPasswordsIn(address: string): void {
  rememberEncoded(URL_PASSWORD.exec(address)?.[1]);
  for (const [, braced, double, single, bare] of address.matchAll(PASSWORD_PARAMETER)) {
    rememberSecret(braced?.replaceAll("}}", "}") ?? double ?? single ?? bare?.trim());
    // In a URL or a libpq string, the value ends sooner than in an ADO.NET one.
    rememberEncoded(bare?.split(/[&\s]/)[0]);
  }
}

/** Hands every credential under `path` to `rememberSecret`, whether or not the configuration is valid. */
export function rememberCredentials(document: ConfigDocument, path: Path = []): void {
  for (const key of entriesAt(document, path).keys()) {
    const here = [...path, key];
    const value = valueAt(document, here);
    const text = typeof value === "string" ? value : writtenAt(document, here)?.text;
    if (writtenAt(document, here)?.faulty || key === "static" || value === null) continue;
    if (text === undefined) rememberCredentials(document, here);
    else if (isSecretAt(here)) rememberSecret(text.trim().replace(/^(Bearer|Basic|Token) +/i, ""));
    else if (/^(connection_string|\w+_url|path)$/.test(key)) rememberPasswordsIn(text);
  }
}
