import { unescape as unescapeUrl } from "node:querystring";
import { quote, rememberSecret, within } from "../../base/index.js";
import { jsonOf, reasonGiven } from "./answers.js";
import { badAnswer, requestFailed, shownUrl } from "./errors.js";
import { encodeParameters } from "./parameters.js";
import { envelopeOf, hintFor, memberAt } from "./paths.js";
import { type Send, statusText } from "./send.js";
import { FORM_TYPE, JSON_TYPE, type OAuth2Settings, type Settings } from "./settings.js";
import type { HeaderMap } from "./transport.js";

function basic(user: string, password: string): HeaderMap {
  const encoded = Buffer.from(`${user}:${password}`).toString("base64");
  rememberSecret(encoded);
  return { authorization: `Basic ${encoded}` };
}

function basicFromUrl({ username, password }: URL): HeaderMap {
  return username || password ? basic(unescapeUrl(username), unescapeUrl(password)) : {};
}

function tokenRequest({ token_url, token_body, clientAuthentication }: OAuth2Settings) {
  const url = new URL(token_url);
  const { client_id, client_secret, ...others } = token_body;
  const inHeader = clientAuthentication === "basic";
  const part = (value: unknown) => encodeURIComponent(String(value ?? ""));
  return {
    url,
    origin: url.origin,
    method: "POST",
    headers: { accept: JSON_TYPE, "content-type": FORM_TYPE },
    credentials: inHeader ? basic(part(client_id), part(client_secret)) : basicFromUrl(url),
    body: encodeParameters({ grant_type: "client_credentials", ...(inHeader ? others : token_body) }),
  };
}

async function fetchToken(settings: OAuth2Settings, send: Send): Promise<string> {
  const request = tokenRequest(settings);
  try {
    const answer = await send(request);
    if (answer.status >= 300) {
      const refusal = `it answered ${statusText(answer)}${reasonGiven(answer)}`;
      throw requestFailed(`${refusal}. Check token_url, token_body and clientAuthentication.`);
    }
    const body = jsonOf(answer);
    const token = memberAt(body, settings.token_path);
    if (typeof token !== "string" || !/^[ -~]+$/.test(token)) {
      const hint = hintFor(settings.token_path, envelopeOf(body));
      throw badAnswer(`the answer has no token at ${quote(settings.token_path)}.${hint} Check token_path.`);
    }
    rememberSecret(token);
    return token;
  } catch (error) {
    throw within(`getting a token from ${shownUrl(request.url)}`, error);
  }
}

/** The Authorization header, if there is one. With OAuth2, each call gets a new token. */
export async function authorize({ authentication, base_url }: Settings, send: Send): Promise<HeaderMap> {
  if (!authentication) return basicFromUrl(new URL(base_url));
  const { basic_user, basic_pass, bearer_prefix, bearer_token, oauth2, oauth2_settings } = authentication;
  if (authentication.basic) return basic(basic_user ?? "", basic_pass ?? "");
  const token = oauth2 && oauth2_settings ? await fetchToken(oauth2_settings, send) : bearer_token;
  return { authorization: `${bearer_prefix.trim()} ${token}`.trim() };
}
