import type { JWTPayload, JWTVerifyResult } from "jose";
import { codeOf, messageOf, RowtrailError } from "../../base/index.js";
import type { OidcConfig } from "../../config/index.js";
import type { Provider } from "./provider.js";

const refused = (reason: string) => new RowtrailError("UNAUTHENTICATED", `The access token was refused. ${reason}`);

const audiencesOf = ({ aud }: JWTPayload) => [aud ?? []].flat();

/** What a token says before it is checked. Undefined if it is no JWT. */
export async function uncheckedClaims(token: string): Promise<JWTPayload | undefined> {
  const { decodeJwt } = await import("jose");
  try {
    return decodeJwt(token);
  } catch {
    return undefined;
  }
}

export const isForThisApi = ({ audience }: OidcConfig, claims: JWTPayload | undefined): boolean =>
  audience !== undefined && claims !== undefined && audiencesOf(claims).includes(audience);

/** The same keys sign ID tokens, which any client of the provider gets. Few providers mark the kind as RFC 9068 does. */
function isAccessToken(oidc: OidcConfig, { protectedHeader, payload }: JWTVerifyResult): boolean {
  const type = protectedHeader.typ?.toLowerCase().replace("application/", "") ?? "jwt";
  if (type !== "jwt") return type === "at+jwt";
  const kind = payload.token_use ?? payload.typ;
  if (kind !== undefined) return /^(bearer|access)$/i.test(String(kind));
  const has = (...names: string[]) => names.some((name) => name in payload);
  if (has("nonce", "at_hash", "c_hash", "s_hash", "events")) return false;
  const isForClient = audiencesOf(payload).some((each) =>
    [oidc.clientId, oidc.cliClientId, payload.azp].includes(each),
  );
  return !isForClient || has("scope", "scp", "azpacr");
}

function reasonOf(error: unknown): string {
  const code = codeOf(error) ?? "";
  if (code === "ERR_JWT_EXPIRED") return "It has expired. Get a new one.";
  if (code === "ERR_JWT_CLAIM_VALIDATION_FAILED") return `It has a fault: ${messageOf(error)}.`;
  return "None of the provider's present keys signed it. Get a new one.";
}

/** The claims of a valid access token. `said` are its unchecked ones, which can refuse it without the provider. */
export async function accessClaims({ oidc, reach }: Provider, token: string, said: JWTPayload): Promise<JWTPayload> {
  const { issuer, audience } = oidc;
  if (audience === undefined) throw refused("This server takes none until api.oidc.audience is set.");
  if (!isForThisApi(oidc, said)) throw refused(`Get one from ${issuer} for the audience ${audience}.`);
  const { verify, traits } = await reach();
  const verified = await verify(token, audience).catch((error: unknown) => {
    throw error instanceof RowtrailError ? error : refused(reasonOf(error));
  });
  if (!isAccessToken(oidc, verified)) throw refused("It is an ID token, or of another kind. Send the access token.");
  if ("cnf" in verified.payload) throw refused("It is bound to a key or a certificate. Get a plain bearer token.");
  return { ...verified.payload, ...traits };
}
