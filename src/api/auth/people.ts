// From what the provider says of a person to who they are here.
import { type Viewer, withGrants } from "../../app/index.js";
import { quote, RowtrailError } from "../../base/index.js";
import { type OidcConfig, PERSON_PREFIX } from "../../config/index.js";

export type Claims = Record<string, unknown>;

/** Ours, beside the provider's claims: it is able to give one person another `sub` in each client. */
export const MAY_BE_PAIRWISE = "rowtrail:pairwise";

const LONGEST_NAME = 255;

const isMap = (value: unknown): value is Claims => typeof value === "object" && value !== null && !Array.isArray(value);

/** A dot may be part of a name, as in a URL, or lead into an object. */
function claimAt(claims: unknown, path: string): unknown {
  if (!isMap(claims)) return undefined;
  if (Object.hasOwn(claims, path)) return claims[path];
  const outer = Object.keys(claims).filter((name) => path.startsWith(`${name}.`));
  return outer.map((name) => claimAt(claims[name], path.slice(name.length + 1))).find((found) => found !== undefined);
}

function textAt(claims: Claims, path: string): string | undefined {
  const value = claimAt(claims, path);
  return (typeof value === "string" && value !== "") || Number.isSafeInteger(value) ? String(value) : undefined;
}

/** With many providers, anyone can type any address. */
function trustedEmail({ nameClaim }: OidcConfig, claims: Claims): string | undefined {
  return nameClaim === "email" || String(claims.email_verified) === "true" ? textAt(claims, "email") : undefined;
}

function valuesOf(oidc: OidcConfig, claims: Claims, path: string): string[] {
  const found = path === "email" ? trustedEmail(oidc, claims) : claimAt(claims, path);
  if (isMap(found)) return Object.keys(found);
  if (typeof found === "string" && (path === "scope" || path === "scp")) return found.split(" ");
  return [found ?? []].flat().flatMap((value) => (typeof value === "object" ? [] : String(value)));
}

/** What can't be seen is spelled out, so that two names never look the same for it. */
function legible(name: string): string {
  const spelled = (mark: string) => `\\u{${mark.codePointAt(0)?.toString(16)}}`;
  return name.slice(0, LONGEST_NAME).replace(/\p{C}|[^\S ]|^ | $/gu, spelled);
}

function trustedName(oidc: OidcConfig, claims: Claims): string | undefined {
  return (oidc.nameClaim && textAt(claims, oidc.nameClaim)) ?? trustedEmail(oidc, claims);
}

/** A name that the person could have chosen never stands alone, or first. */
function nameOf(oidc: OidcConfig, claims: Claims, subject: string): string {
  const trusted = trustedName(oidc, claims);
  if (trusted) return legible(trusted);
  const chosen = textAt(claims, "preferred_username") ?? textAt(claims, "name") ?? textAt(claims, "email");
  return chosen && chosen !== subject ? `${legible(subject)} (unverified: ${legible(chosen)})` : legible(subject);
}

/** The claims that roles are given by, for telling an administrator why none matched. */
export function roleClaims(oidc: OidcConfig, claims: Claims): Record<string, string[]> {
  return Object.fromEntries(oidc.roles.map(({ claim }) => [claim, valuesOf(oidc, claims, claim)]));
}

/** Entra ID's `sub` differs between applications, and its `oid` doesn't. */
function subjectClaimOf({ subjectClaim }: OidcConfig, claims: Claims): string {
  return subjectClaim ?? (textAt(claims, "tid") && textAt(claims, "oid") ? "oid" : "sub");
}

function pairwiseOf(oidc: OidcConfig, claims: Claims): Viewer["pairwise"] {
  if (!claims[MAY_BE_PAIRWISE] || oidc.subjectClaim || subjectClaimOf(oidc, claims) !== "sub") return undefined;
  const client = claims.azp ?? claims.client_id ?? claims.appid ?? claims.cid ?? claims.aud;
  return { client: legible(String(client)), named: trustedName(oidc, claims) !== undefined };
}

/** Throws NO_ROLE for someone whom no rule matches. */
export function personOf(oidc: OidcConfig, claims: Claims): Viewer {
  const subjectClaim = subjectClaimOf(oidc, claims);
  const subject = textAt(claims, subjectClaim);
  if (subject === undefined) {
    const message = `The provider's token has no claim ${quote(subjectClaim)}. Check api.oidc.subjectClaim.`;
    throw new RowtrailError("UNAUTHENTICATED", message);
  }
  const name = PERSON_PREFIX + nameOf(oidc, claims, subject);
  const values = roleClaims(oidc, claims);
  const [first, ...others] = oidc.roles.filter(({ claim, value }) => values[claim]?.includes(value));
  const person = { id: `${PERSON_PREFIX}${claims.iss}#${subject}`, name, pairwise: pairwiseOf(oidc, claims) };
  if (first) return withGrants(person, [first, ...others]);
  throw new RowtrailError("NO_ROLE", `${quote(name)} has no role here. Ask for one that api.oidc.roles gives.`);
}
