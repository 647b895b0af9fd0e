// Who is asking: a token's holder, a person, or this machine.

import type { Viewer } from "../../app/index.js";
import { RowtrailError } from "../../base/index.js";
import type { ApiConfig } from "../../config/index.js";
import { ANYONE_HERE } from "../../gate/index.js";
import type { Db } from "../../store/index.js";
import type { Logger } from "../../worker/index.js";
import { accessClaims, uncheckedClaims } from "./access-tokens.js";
import { personOf } from "./people.js";
import { createProvider, type Provider } from "./provider.js";
import { createSessionStore } from "./session-store.js";
import { createSessions } from "./sessions.js";
import { tokenHolders } from "./tokens.js";
import { type Credential, createWatch } from "./watch.js";

/** Without tokens or a provider, only this machine can connect, and it may do everything. */
export const LOCAL: Viewer = { id: ANYONE_HERE, name: "local", role: "admin" };

export const asksWho = ({ tokens, oidc }: ApiConfig): boolean => tokens.length > 0 || oidc !== undefined;

export function createAuth(first: ApiConfig, db: Db, logger: Logger) {
  const store = createSessionStore(db);
  function meansOf({ tokens, oidc }: ApiConfig, former?: Provider) {
    const provider = oidc && createProvider(oidc, former);
    const signOn = provider && { provider, sessions: createSessions(store, provider, logger) };
    return { holderOf: tokenHolders(tokens), signOn };
  }
  let means = meansOf(first);
  let isOpen = !asksWho(first);

  async function identify(credential: Credential): Promise<Viewer> {
    if (isOpen) return LOCAL;
    const { holderOf, signOn } = means;
    if (credential.kind === "cookie" && signOn) {
      return personOf(signOn.provider.oidc, await signOn.sessions.claims(credential.secret));
    }
    if (credential.kind === "bearer") {
      const holder = holderOf(credential.secret);
      if (holder) return holder;
      const said = signOn && (await uncheckedClaims(credential.secret));
      if (said) return personOf(signOn.provider.oidc, await accessClaims(signOn.provider, credential.secret, said));
    }
    const cause = credential.kind === "bearer" ? "The server doesn't know that token." : "This needs a token.";
    const advice = signOn ? "Sign in, or send an access token or one" : "Send one";
    throw new RowtrailError("UNAUTHENTICATED", `${cause} ${advice} of api.tokens as "Authorization: Bearer TOKEN".`);
  }

  const watch = createWatch(identify);
  return {
    ...watch,
    identify,
    isOpen: () => isOpen,
    signOn: () => means.signOn,
    reconfigure(api: ApiConfig): void {
      means = meansOf(api, means.signOn?.provider);
      // Removing the last token must shut its holder out, not make everyone an admin.
      isOpen &&= !asksWho(api);
      if (!isOpen && !asksWho(api))
        logger.warn("No tokens are left, so the API refuses everyone. Add some, or restart the server to go without.");
      watch.recheck();
    },
  };
}

export type Auth = ReturnType<typeof createAuth>;
