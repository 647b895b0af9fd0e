// The routes under /auth.
import { randomBytes } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import * as z from "zod";
import { RowtrailError } from "../../base/index.js";
import { authorizationUrl } from "../auth/grants.js";
import { audienceParameters } from "../auth/provider.js";
import { refusalOf } from "../errors.js";
import { type Address, publicAddress } from "./address.js";
import { sessionCookie } from "./callers.js";
import { readCookie, SESSION_COOKIE, setCookie } from "./cookies.js";
import { sendJson } from "./respond.js";
import { type Site, targetOf } from "./site.js";

const ATTEMPT_SECONDS = 900;
/** It has to fit in a cookie. */
const LONGEST_RETURN = 1_500;

/** The browser keeps it, so any server can finish what another began, and nobody can fill the store with attempts. */
const attemptSchema = z.object({ state: z.string(), nonce: z.string(), verifier: z.string(), back: z.string() });

/** One for each attempt, since several tabs may sign in at once. */
const attemptCookie = (state: string) => `attempt_${state.replace(/\W/g, "").slice(0, 8)}`;

const urlOf = ({ origin, prefix }: Address, path: string) => `${origin}${prefix}${path}`;

/** A page of this server, whatever was asked for. */
function pageAt(address: Address, path: string): URL {
  const home = urlOf(address, "/");
  const page = new URL(path.startsWith("/") ? urlOf(address, path) : home);
  return page.href.startsWith(home) && !page.href.startsWith(`${home}auth/`) ? page : new URL(home);
}

function redirect(response: ServerResponse, to: URL): void {
  response.writeHead(303, { Location: to.href }).end();
}

function requireSignOn({ auth }: Site) {
  const signOn = auth.signOn();
  if (signOn) return signOn;
  throw new RowtrailError("NOT_FOUND", "This server has no single sign-on. Set api.oidc, or use a token.");
}

/** The page has words for each code. The details go to the log, since a link could put any text in an address. */
function showFailure(site: Site, response: ServerResponse, back: string, error: unknown): void {
  const { logger } = site.services;
  const { code, message } = refusalOf(error, logger);
  logger.warn({ code, claims: (error as { claims?: unknown }).claims }, `A sign-in failed. ${message}`);
  const page = pageAt(publicAddress(site), back);
  page.searchParams.set("sign-in", code);
  redirect(response, page);
}

/** What a client needs before it has a token. It never waits for the provider. */
export async function serveAuthConfig(site: Site, _request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { tokens, oidc } = site.services.config.api;
  sendJson(response, 200, {
    required: !site.auth.isOpen(),
    tokens: tokens.length > 0,
    oidc: oidc
      ? {
          issuer: oidc.issuer,
          audience: oidc.audience ?? null,
          scopes: oidc.scopes,
          cliClientId: oidc.cliClientId ?? null,
          parameters: audienceParameters(oidc),
          loginUrl: urlOf(publicAddress(site), "/auth/login"),
        }
      : null,
  });
}

export async function serveLogin(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { provider } = requireSignOn(site);
  const address = publicAddress(site);
  const { search } = targetOf(request);
  const random = () => randomBytes(32).toString("base64url");
  const wanted = search.get("return") ?? "/";
  const back = Buffer.byteLength(JSON.stringify(wanted)) > LONGEST_RETURN ? "/" : wanted;
  const attempt = { state: random(), nonce: random(), verifier: random(), back };
  try {
    const url = await authorizationUrl(provider, urlOf(address, "/auth/callback"), attempt, search.has("anew"));
    const kept = Buffer.from(JSON.stringify(attempt)).toString("base64url");
    setCookie(address, response, attemptCookie(attempt.state), kept, ATTEMPT_SECONDS);
    redirect(response, url);
  } catch (error) {
    showFailure(site, response, back, error);
  }
}

function attemptIn(cookie = "") {
  try {
    return attemptSchema.parse(JSON.parse(Buffer.from(cookie, "base64url").toString()));
  } catch {
    return undefined;
  }
}

export async function serveCallback(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { sessions } = requireSignOn(site);
  const address = publicAddress(site);
  const { search } = targetOf(request);
  const state = search.get("state") ?? "";
  const attempt = attemptIn(readCookie(address, request, attemptCookie(state)));
  try {
    if (attempt?.state !== state)
      throw new RowtrailError(
        "SIGN_IN_EXPIRED",
        "It took too long, or began in another browser or at another address.",
      );
    setCookie(address, response, attemptCookie(state));
    const { cookie, seconds } = await sessions.start(new URL(urlOf(address, `/auth/callback?${search}`)), attempt);
    const former = readCookie(address, request, SESSION_COOKIE);
    if (former) await sessions.forget(former);
    setCookie(address, response, SESSION_COOKIE, cookie, seconds);
    redirect(response, pageAt(address, attempt.back));
  } catch (error) {
    showFailure(site, response, attempt?.back ?? "/", error);
  }
}

export async function serveLogout(site: Site, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const cookie = sessionCookie(site, request);
  if (cookie) {
    await requireSignOn(site).sessions.end(cookie);
    setCookie(publicAddress(site), response, SESSION_COOKIE);
    site.auth.recheck();
  }
  response.writeHead(204).end();
}
