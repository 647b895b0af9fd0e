// How a session starts, stays true to what the provider says, and ends.
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf, RowtrailError } from "../../base/index.js";
import type { Logger } from "../../worker/index.js";
import { type Attempt, claimsOf, redeemCode, refreshTokens, revokeToken } from "./grants.js";
import { type Claims, personOf, roleClaims } from "./people.js";
import { type Provider, providerUnavailable } from "./provider.js";
import type { Secrets, SessionStore } from "./session-store.js";

/** Longer than the requests of one check can take together. */
const CLAIM_SECONDS = 30;
/** How long a request waits for another's check, and how often it looks. */
const WAIT_MS = 10_000;
const LOOK_MS = 100;

const ended = () => new RowtrailError("UNAUTHENTICATED", "The session has ended. Sign in again.");

export function createSessions(store: SessionStore, provider: Provider, logger: Logger) {
  const { oidc } = provider;
  const client = `${oidc.issuer} ${oidc.clientId}`;
  const [longestSeconds, recheckSeconds] = [oidc.sessionHours * 3_600, oidc.recheckMinutes * 60];

  /** While the provider is away, the old claims do until they are overdue. */
  async function recheck(cookie: string, secrets: Secrets, isOverdue: boolean): Promise<Claims> {
    let { refreshToken = "" } = secrets;
    let claims: Claims;
    try {
      const tokens = await refreshTokens(provider, refreshToken);
      refreshToken = tokens.refresh_token ?? refreshToken;
      claims = await claimsOf(provider, tokens);
    } catch (error) {
      logger.warn(`A session couldn't be renewed. ${messageOf(error)}`);
      if (codeOf(error) !== "PROVIDER_UNAVAILABLE") return store.remove(cookie).then(() => Promise.reject(ended()));
      await store.release(cookie, { ...secrets, refreshToken }, isOverdue ? 0 : recheckSeconds / 10);
      if (isOverdue) throw error;
      return secrets.claims;
    }
    if (claims.sub !== secrets.claims.sub) return store.remove(cookie).then(() => Promise.reject(ended()));
    await store.release(cookie, { client, claims, refreshToken });
    return claims;
  }

  return {
    /** Gives the cookie, and how many seconds it lasts. Someone without a role gets no session. */
    async start(answer: URL, attempt: Attempt) {
      const tokens = await redeemCode(provider, answer, attempt);
      const claims = await claimsOf(provider, tokens);
      try {
        logger.info({ person: personOf(oidc, claims).name }, "Signed in");
      } catch (error) {
        throw Object.assign(error as Error, { claims: roleClaims(oidc, claims) });
      }
      const { refresh_token: refreshToken } = tokens;
      // Without a refresh token the provider can't be asked again, so its word holds only as long as it said.
      const vouched = refreshToken ? longestSeconds : Number(claims.exp) - Date.now() / 1_000;
      const seconds = Math.min(longestSeconds, vouched);
      return { cookie: await store.add({ client, claims, refreshToken }, seconds), seconds };
    },

    async claims(cookie: string): Promise<Claims> {
      for (const until = Date.now() + WAIT_MS; Date.now() < until; await sleep(LOOK_MS)) {
        const session = await store.read(cookie);
        if (session?.client !== client || session.ageSeconds >= longestSeconds) throw ended();
        if (!session.refreshToken || session.uncheckedSeconds < recheckSeconds) return session.claims;
        const isOverdue = session.uncheckedSeconds >= 2 * recheckSeconds;
        const secrets = await store.claim(cookie, recheckSeconds, CLAIM_SECONDS);
        if (secrets) return recheck(cookie, secrets, isOverdue);
        if (!isOverdue) return session.claims;
      }
      throw providerUnavailable(oidc, new Error("it is slow to renew the session"));
    },

    /** For a session that a new one replaces. Revoking its token might take the new one's with it. */
    forget: store.remove,

    /** It doesn't wait for the provider: the session is over whatever that says. */
    async end(cookie: string): Promise<void> {
      const secrets = await store.remove(cookie);
      if (secrets?.client !== client || !secrets.refreshToken) return;
      revokeToken(provider, secrets.refreshToken).catch((error: unknown) =>
        logger.warn(`A session has ended, but the provider didn't revoke its refresh token: ${messageOf(error)}`),
      );
    },
  };
}

export type Sessions = ReturnType<typeof createSessions>;
