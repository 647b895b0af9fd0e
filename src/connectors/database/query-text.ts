const SQL_TOKEN = /--[^\n]*|\/\*.*?\*\/|'[^']*'|"[^"]*"|\S/gs;

/** A query without the semicolons around it, so that it can stand inside another. */
export function withoutTerminator(query: string): string {
  const code = [...query.matchAll(SQL_TOKEN)].filter(([token]) => !/^(;|--|\/\*)/.test(token));
  const last = code.at(-1);
  // Only blanks, comments and semicolons are cut, and only when there is a semicolon to be rid of.
  const end = last ? last.index + last[0].length : 0;
  return query.slice(code[0]?.index, /^\s*;/.test(query.slice(end)) ? end : undefined).trim();
}

/** Whether a name stands in a query as a whole word, in any case. */
export function mentions(query: string, name: string): boolean {
  const literal = name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(`(?<![\\p{L}\\d_])${literal}(?![\\p{L}\\d_])`, "iu").test(query);
}
