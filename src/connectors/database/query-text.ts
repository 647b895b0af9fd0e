const SQL_TOKEN = /--[^\n]*|\/\*.*?\*\/|'[^']*'|"[^"]*"|\S/gs;

/** A query without the semicolons around it, so that it can stand inside another. */
export function withoutTerminator(query: string): string {
  const tokens = [...query.matchAll(SQL_TOKEN)];
  const code = tokens.filter(([token]) => !/^(;|--|\/\*)/.test(token));
  const last = code.at(-1);
  // Only blanks, comments and semicolons are cut, and only when there is a semicolon to be rid of.
  const end = last ? last.index + last[0].length : 0;
  const isTerminated = tokens.some((token) => token.index >= end && token[0] === ";");
  return query.slice(code[0]?.index, isTerminated ? end : undefined).trim();
}

/** Whether a name stands in a query as a whole word, in any case. */
export function mentions(query: string, name: string): boolean {
  const literal = name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(`(?<![\\p{L}\\d_])${literal}(?![\\p{L}\\d_])`, "iu").test(query);
}
