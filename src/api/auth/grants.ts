// The dashboard's dealings with the provider: the code flow, and refreshing.
import type { TokenEndpointResponse, TokenEndpointResponseHelpers } from "openid-client";
import { messageOf, RowtrailError } from "../../base/index.js";
import { accessClaims, isForThisApi, uncheckedClaims } from "./access-tokens.js";
import type { Claims } from "./people.js";
import { audienceParameters, type Provider, providerUnavailable } from "./provider.js";

type Tokens = TokenEndpointResponse & TokenEndpointResponseHelpers;

/** What ties the provider's answer to the browser that asked. */
export interface Attempt {
  state: string;
  nonce: string;
  verifier: string;
}

/** These say nothing about the person. */
const NO_VERDICT = ["invalid_client", "server_error", "temporarily_unavailable"];

/** SIGN_IN_REFUSED if the provider said no to the person, else PROVIDER_UNAVAILABLE. */
function failure({ oidc }: Provider, cause: unknown): RowtrailError {
  const { error, error_description: detail, status } = cause as Record<string, unknown>;
  if (typeof error !== "string" || NO_VERDICT.includes(error) || status === 429)
    return providerUnavailable(oidc, cause);
  return new RowtrailError("SIGN_IN_REFUSED", `The provider refused: ${error}${detail ? `, ${detail}` : ""}.`);
}

export async function authorizationUrl({ oidc, reach }: Provider, callback: string, attempt: Attempt, anew: boolean) {
  const { openid, client } = await reach();
  return openid.buildAuthorizationUrl(client, {
    ...audienceParameters(oidc),
    ...(anew && { prompt: "login" }),
    redirect_uri: callback,
    scope: oidc.scopes.join(" "),
    state: attempt.state,
    nonce: attempt.nonce,
    code_challenge: await openid.calculatePKCECodeChallenge(attempt.verifier),
    code_challenge_method: "S256",
  });
}

function resourceOf({ oidc }: Provider): Record<string, string> {
  const { resource } = audienceParameters(oidc);
  return resource ? { resource } : {};
}

/** `answer` is the callback's public URL, with the provider's parameters. */
export async function redeemCode(
  provider: Provider,
  answer: URL,
  { state, nonce, verifier }: Attempt,
): Promise<Tokens> {
  const { openid, client } = await provider.reach();
  const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
  return openid.authorizationCodeGrant(client, answer, checks, resourceOf(provider)).catch((error: unknown) => {
    throw failure(provider, error);
  });
}

export async function refreshTokens(provider: Provider, refreshToken: string): Promise<Tokens> {
  const { openid, client } = await provider.reach();
  return openid.refreshTokenGrant(client, refreshToken, resourceOf(provider)).catch((error: unknown) => {
    throw failure(provider, error);
  });
}

export async function revokeToken({ reach }: Provider, refreshToken: string): Promise<void> {
  const { openid, client, metadata } = await reach();
  if (metadata.revocation_endpoint)
    await openid.tokenRevocation(client, refreshToken, { token_type_hint: "refresh_token" });
}

async function userInfo(provider: Provider, tokens: Tokens): Promise<Claims> {
  const { openid, client, metadata } = await provider.reach();
  if (!metadata.userinfo_endpoint) return {};
  const subject = tokens.claims()?.sub ?? openid.skipSubjectCheck;
  return openid.fetchUserInfo(client, tokens.access_token, subject).catch((error: unknown) => {
    // The access token is for some other API.
    if (error instanceof openid.WWWAuthenticateChallengeError) return {};
    throw providerUnavailable(provider.oidc, error);
  });
}

/** All that the provider says of the person now. Providers differ in where they put roles. */
export async function claimsOf(provider: Provider, tokens: Tokens): Promise<Claims> {
  const { oidc } = provider;
  const { verify, metadata, traits } = await provider.reach();
  try {
    const identity = tokens.id_token ? (await verify(tokens.id_token, oidc.clientId)).payload : {};
    const said = await uncheckedClaims(tokens.access_token);
    if (!said || !isForThisApi(oidc, said))
      return { ...(await userInfo(provider, tokens)), ...identity, ...traits, iss: metadata.issuer };
    const access = await accessClaims(provider, tokens.access_token, said);
    // Some providers' two tokens have different subjects. One person must be the same here and on the command line.
    return { ...access, ...identity, ...traits, sub: access.sub ?? identity.sub };
  } catch (error) {
    if (error instanceof RowtrailError && error.transient) throw error;
    throw new RowtrailError("SIGN_IN_REFUSED", `The provider's tokens didn't pass the checks: ${messageOf(error)}`);
  }
}
