import { createStore } from "./store.ts";

const ITEM = "rowtrail.token";

interface Credentials {
  token: string | null;
  /** The server wants a token, and didn't take this one. */
  refused: boolean;
}

export const credentials = createStore<Credentials>({
  token: sessionStorage.getItem(ITEM) ?? localStorage.getItem(ITEM),
  refused: false,
});

/** A token lasts as long as the tab, unless it is remembered. Null signs out. */
export function setToken(token: string | null, remember = false): void {
  sessionStorage.removeItem(ITEM);
  localStorage.removeItem(ITEM);
  if (token !== null) (remember ? localStorage : sessionStorage).setItem(ITEM, token);
  credentials.set({ token, refused: false });
}

export function authorization(): { authorization?: string } {
  const { token } = credentials.get();
  return token === null ? {} : { authorization: `Bearer ${token}` };
}
