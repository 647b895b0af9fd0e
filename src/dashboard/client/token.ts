// What this tab is let in with. A session has no token here: it is in a cookie that scripts can't read.
import { BASE } from "./base.ts";
import { createStore } from "./store.ts";

const TOKEN = `rowtrail.token${BASE}`;
/** Changes with each sign-out, which is how other tabs learn of it, also those that were asleep. */
const SIGN_OUT = `rowtrail.signOut${BASE}`;

interface Credentials {
  token: string | null;
  /** The server wants to know who is there, and didn't take this. */
  refused: boolean;
  /** The code of what went wrong, for the sign-in page. */
  cause?: string;
  /** Counts the times that the page must start afresh. */
  turn: number;
}

const missedSignOut = () => sessionStorage.getItem(SIGN_OUT) !== (localStorage.getItem(SIGN_OUT) ?? "");
const noteSignOuts = () => sessionStorage.setItem(SIGN_OUT, localStorage.getItem(SIGN_OUT) ?? "");

/** The server sends the browser back with it after a sign-in that failed. */
function takeCause(): string | undefined {
  const url = new URL(location.href);
  const cause = url.searchParams.get("sign-in") ?? undefined;
  url.searchParams.delete("sign-in");
  if (cause) history.replaceState(history.state, "", url);
  return cause;
}

if (missedSignOut()) sessionStorage.removeItem(TOKEN);
noteSignOuts();

export const credentials = createStore<Credentials>({
  token: sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN),
  refused: false,
  cause: takeCause(),
  turn: 0,
});

let turnEnd = new AbortController();

/** Aborts when the page starts afresh. Requests and sockets end with it. */
export const thisTurn = (): AbortSignal => turnEnd.signal;

/** Takes all that the server has said off the page. */
export function startAfresh(changes: Partial<Credentials>): void {
  const [before, ended] = [credentials.get(), turnEnd];
  turnEnd = new AbortController();
  credentials.set({ ...before, ...changes, turn: before.turn + 1 });
  ended.abort();
}

export function forgetToken(): void {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/** A token lasts as long as the tab, unless it is remembered. */
export function setToken(token: string, remember: boolean): void {
  forgetToken();
  (remember ? localStorage : sessionStorage).setItem(TOKEN, token);
  startAfresh({ token, refused: false, cause: undefined });
}

function followSignOut(): void {
  if (!missedSignOut()) return;
  noteSignOuts();
  sessionStorage.removeItem(TOKEN);
  startAfresh({ token: null, refused: true, cause: undefined });
}

addEventListener("storage", followSignOut);
addEventListener("pageshow", followSignOut);

export function signOutAllTabs(): void {
  forgetToken();
  localStorage.setItem(SIGN_OUT, String(Math.random()));
  followSignOut();
}

export function authorization(): { authorization?: string } {
  const { token } = credentials.get();
  return token === null ? {} : { authorization: `Bearer ${token}` };
}
