// Finding the provider, and checking what it has signed.

import { setTimeout as sleep } from "node:timers/promises";
import type { JWTVerifyGetKey } from "jose";
import type { ClientAuth } from "openid-client";
import { codeOf, messageOf, RowtrailError } from "../../base/index.js";
import type { OidcConfig } from "../../config/index.js";
import { MAY_BE_PAIRWISE } from "./people.js";

const TIMEOUT_MS = 5_000;
/** A key that the provider withdraws is trusted for this long at most. */
const KEYS_MS = 300_000;
/** An unknown key has the keys fetched again, but no more often than this. */
const REFETCH_MS = 1_000;
const CLOCK_TOLERANCE_SECONDS = 5;
/** No shared secrets: only the provider may be able to sign. */
const ALGORITHMS = ["RS", "PS", "ES"].flatMap((family) => [256, 384, 512].map((bits) => family + bits));

export function providerUnavailable({ issuer }: OidcConfig, cause: unknown): RowtrailError {
  const { error, cause: inner } = cause as { error?: unknown; cause?: unknown };
  const detail = typeof error === "string" ? error : inner instanceof Response ? inner.status : codeOf(inner);
  return new RowtrailError(
    "PROVIDER_UNAVAILABLE",
    `The sign-on provider at ${issuer} can't be used: ${messageOf(cause)}${detail ? ` (${detail})` : ""}. Try again, or check the provider and api.oidc.`,
    { transient: true, cause },
  );
}

async function discover(oidc: OidcConfig) {
  const [openid, jose] = await Promise.all([import("openid-client"), import("jose")]);
  const { issuer, clientId, clientSecret } = oidc;
  // Providers disagree on how a Basic header is encoded, so the form is better where it is offered.
  const asClient: ClientAuth = (server, ...request) => {
    const takesForm = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
    const withSecret = takesForm ? openid.ClientSecretPost : openid.ClientSecretBasic;
    return (clientSecret ? withSecret(clientSecret) : openid.None())(server, ...request);
  };
  const client = await openid.discovery(new URL(issuer), clientId, undefined, asClient, {
    timeout: TIMEOUT_MS / 1_000,
    // The configuration allows plain HTTP only on this machine.
    execute: new URL(issuer).protocol === "http:" ? [openid.allowInsecureRequests] : [],
  });
  const metadata = client.serverMetadata();
  if (!metadata.jwks_uri) throw new Error("it publishes no keys");
  const keys = jose.createRemoteJWKSet(new URL(metadata.jwks_uri), {
    timeoutDuration: TIMEOUT_MS,
    cacheMaxAge: KEYS_MS,
    cooldownDuration: REFETCH_MS,
  });
  const keyOf: JWTVerifyGetKey = async (header, token) => {
    const wasFetchedLately = keys.coolingDown;
    try {
      return await keys(header, token).catch(async (error: unknown) => {
        if (!wasFetchedLately || !(error instanceof jose.errors.JWKSNoMatchingKey)) throw error;
        await sleep(REFETCH_MS + 10);
        return keys(header, token);
      });
    } catch (error) {
      throw /MATCHING_KEY/.test(codeOf(error) ?? "") ? error : providerUnavailable(oidc, error);
    }
  };
  return {
    openid,
    client,
    metadata,
    /** What goes with the claims of each of its people. */
    traits: { [MAY_BE_PAIRWISE]: metadata.subject_types_supported?.includes("pairwise") === true },
    /** Throws jose's errors for a bad token. */
    verify: (token: string, audience: string) =>
      jose.jwtVerify(token, keyOf, {
        issuer: metadata.issuer,
        audience,
        algorithms: [...ALGORITHMS, "EdDSA", "Ed25519"],
        requiredClaims: ["exp"],
        clockTolerance: CLOCK_TOLERANCE_SECONDS,
      }),
  };
}

export interface Provider {
  oidc: OidcConfig;
  /** Asks on first use, and after a failure, so that a server starts and serves its tokens without the provider. */
  reach(): ReturnType<typeof discover>;
}

/** What `former` has found is kept if it still applies, so that a reload doesn't depend on the provider. */
export function createProvider(oidc: OidcConfig, former?: Provider): Provider {
  const isSame = (["issuer", "clientId", "clientSecret"] as const).every((key) => former?.oidc[key] === oidc[key]);
  if (former && isSame) return { oidc, reach: former.reach };
  let found: ReturnType<typeof discover> | undefined;
  return {
    oidc,
    reach() {
      found ??= discover(oidc).catch((error: unknown) => {
        found = undefined;
        throw providerUnavailable(oidc, error);
      });
      return found;
    },
  };
}

/** Asks for an access token for this API: some providers read `audience`, others `resource`, which must be a URI. */
export function audienceParameters({ audience }: OidcConfig): Record<string, string> {
  if (audience === undefined) return {};
  return /^(https?|urn):/.test(audience) ? { audience, resource: audience } : { audience };
}
