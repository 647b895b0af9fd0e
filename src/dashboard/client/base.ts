const script = document.querySelector<HTMLScriptElement>("script[type=module]");

/** The path that a proxy puts before every address of the server. The server has written it into the page. */
export const BASE = /^(.*)\/assets\/[^/]+$/.exec(script?.getAttribute("src") ?? "")?.[1] ?? "";

/** A server that is reached without its proxy has its pages both with the prefix and without. */
export const withoutBase = (path: string): string =>
  `${path}/`.startsWith(`${BASE}/`) ? path.slice(BASE.length) || "/" : path;
