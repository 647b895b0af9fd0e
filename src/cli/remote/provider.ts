// Signing in at the server's provider, with the device flow.
import type { TokenEndpointResponse } from "openid-client";
import { RowtrailError, rememberSecret } from "../../base/index.js";
import { causeOf, requirePrivate } from "./address.js";
import type { Saved } from "./saved.js";

type SignOn = NonNullable<Saved["signOn"]>;

const TIMEOUT_SECONDS = 15;

const ADVICE: Record<string, string> = {
  access_denied: "The sign-in was declined. Sign in again, and confirm it.",
  expired_token: "The code has expired. Sign in again.",
  invalid_grant: "The sign-in has ended.",
  invalid_client: "Check that api.oidc.cliClientId names a public client.",
  unauthorized_client: "Allow the device flow for the client that api.oidc.cliClientId names.",
};

function explained({ issuer }: SignOn, error: unknown): RowtrailError {
  if (error instanceof RowtrailError) return error;
  const { error: code, error_description: said } = Object(error) as { error?: string; error_description?: string };
  if (code === undefined || ["server_error", "temporarily_unavailable"].includes(code))
    return new RowtrailError("PROVIDER_AWAY", `Can't sign in at ${issuer}: ${causeOf(error)}.`, { transient: true });
  return new RowtrailError("UNAUTHENTICATED", `${issuer} refused (${said ?? code}). ${ADVICE[code] ?? ""}`.trim());
}

async function reach({ issuer, clientId }: SignOn) {
  requirePrivate(issuer);
  const client = await import("openid-client");
  const execute = new URL(issuer).protocol === "http:" ? [client.allowInsecureRequests] : [];
  const options = { execute, timeout: TIMEOUT_SECONDS };
  const provider = await client.discovery(new URL(issuer), clientId, undefined, client.None(), options);
  const { token_endpoint, device_authorization_endpoint, revocation_endpoint } = provider.serverMetadata();
  for (const endpoint of [token_endpoint, device_authorization_endpoint, revocation_endpoint])
    if (endpoint) requirePrivate(endpoint);
  return { client, provider };
}

async function atProvider<T>(signOn: SignOn, work: (reached: Awaited<ReturnType<typeof reach>>) => Promise<T>) {
  try {
    return await work(await reach(signOn));
  } catch (error) {
    throw explained(signOn, error);
  }
}

/** A token is renewed half way through its life, since a server cuts what is open when it expires. */
function withTokens(server: string, signOn: SignOn, tokens: TokenEndpointResponse): Saved {
  const { access_token: token, refresh_token: refreshToken = signOn.refreshToken, expires_in: seconds } = tokens;
  for (const secret of [token, refreshToken]) rememberSecret(secret);
  const renewAt = seconds === undefined ? undefined : Date.now() + (seconds * 1000) / 2;
  return { server, token, signOn: { ...signOn, refreshToken, renewAt } };
}

/** `show` tells the person where to go. */
export function signIn(server: string, signOn: SignOn, scopes: string[], show: (url: string, code: string) => void) {
  return atProvider(signOn, async ({ client, provider }) => {
    if (!provider.serverMetadata().device_authorization_endpoint)
      throw new RowtrailError(
        "NO_DEVICE_FLOW",
        `${signOn.issuer} has no device flow. Enable it there, or add --token.`,
      );
    const begun = await client.initiateDeviceAuthorization(provider, { ...signOn.parameters, scope: scopes.join(" ") });
    show(begun.verification_uri_complete ?? begun.verification_uri, begun.user_code);
    const signal = AbortSignal.timeout(begun.expires_in * 1000);
    const polling = client.pollDeviceAuthorizationGrant(provider, begun, signOn.parameters, { signal });
    const tokens = await polling.catch((error) => Promise.reject(signal.aborted ? { error: "expired_token" } : error));
    return withTokens(server, signOn, tokens);
  });
}

export function renew(server: string, signOn: SignOn, refreshToken: string): Promise<Saved> {
  return atProvider(signOn, async ({ client, provider }) =>
    withTokens(server, signOn, await client.refreshTokenGrant(provider, refreshToken, signOn.parameters)),
  );
}

export function revoke(signOn: SignOn, refreshToken: string): Promise<void> {
  return atProvider(signOn, async ({ client, provider }) => {
    if (provider.serverMetadata().revocation_endpoint) await client.tokenRevocation(provider, refreshToken);
  });
}
