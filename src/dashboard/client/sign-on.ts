import { BASE, withoutBase } from "./base.ts";
import { ApiError, send } from "./request.ts";
import { credentials, forgetToken, signOutAllTabs } from "./token.ts";

/** Set by a sign-out. The provider would otherwise let the same person back in without a word. */
const ASK_AGAIN = `rowtrail.askAgain${BASE}`;

/** The ways to sign in, as /auth/config gives them. */
export interface Ways {
  tokens: boolean;
  oidc: { loginUrl: string } | null;
}

export async function findWays(): Promise<Ways> {
  const response = await fetch(`${BASE}/auth/config`).catch(() => undefined);
  return response?.ok ? response.json() : { tokens: true, oidc: null };
}

/** Leaves for the provider, which sends the browser back to this view. */
export function signOn(loginUrl: string, asAnother: boolean): void {
  const url = new URL(loginUrl);
  url.searchParams.set("return", withoutBase(location.pathname) + location.search);
  if (asAnother || localStorage.getItem(ASK_AGAIN)) url.searchParams.set("anew", "1");
  localStorage.removeItem(ASK_AGAIN);
  forgetToken();
  location.assign(url);
}

/** Only the server can end a session, so this throws if it hasn't. A token is forgotten whatever it says. */
export async function signOut(): Promise<void> {
  if (credentials.get().token !== null) {
    signOutAllTabs();
    return void send("/auth/logout", { method: "POST" }).catch(() => {});
  }
  const response = await fetch(`${BASE}/auth/logout`, { method: "POST" }).catch(() => undefined);
  if (!response?.ok) throw new ApiError("UNREACHABLE", "You are still signed in: Rowtrail didn't answer. Try again.");
  localStorage.setItem(ASK_AGAIN, "1");
  signOutAllTabs();
}
