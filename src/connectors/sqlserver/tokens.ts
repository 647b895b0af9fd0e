/** Comments, text, quoted names, words, and any other character. */
export const TOKEN = /--[^\n]*|\/\*.*?\*\/|(?:'[^']*')+|(?:"[^"]*")+|\[(?:[^\]]|\]\])*\]|[\p{L}\p{N}_@#$]+|\S/gsu;

/** What a piece of T-SQL mentions, outside its comments and text. */
export interface Mentions {
  /** The names that stand where an object's does, in their parts: `erp..orders` is `["erp", "", "orders"]`. */
  names: string[][];
  /** Every keyword and part of a name, in lower case, and `*` if it selects all columns. */
  words: Set<string>;
}

function unquoted(token: string): string | undefined {
  if (token[0] === "[") return token.slice(1, -1).replaceAll("]]", "]");
  if (token[0] === '"') return token.slice(1, -1).replaceAll('""', '"');
  return /^[\p{L}_]/u.test(token) ? token : undefined;
}

const BEFORE_OBJECT = /^(from|join|apply|exec|execute)$/i;
const ENDS_FROM = /^(select|where|group|having|order|option|set|declare|values|;)$/i;

/** The parts of the name that starts at a token, and the token after it. */
function nameAt(tokens: string[], start: number): { parts: string[]; next: string | undefined } {
  const parts = [""];
  let at = start;
  for (; at < tokens.length; at++) {
    const part = parts.at(-1) === "" ? unquoted(tokens[at] ?? "") : undefined;
    if (part !== undefined) parts[parts.length - 1] = part;
    else if (tokens[at] === ".") parts.push("");
    else break;
  }
  return { parts, next: tokens[at] };
}

export function mentionsOf(sql: string): Mentions {
  const tokens = (sql.match(TOKEN) ?? []).filter((token) => !/^(--|\/\*)/.test(token));
  const names: string[][] = [];
  const words = new Set<string>();
  // For each open bracket: whether a list of tables is going on.
  const listing = [false];
  for (const [at, token] of tokens.entries()) {
    const before = tokens[at - 1];
    const inList = listing.at(-1) === true;
    if (token === "(") listing.push(inList && /^(from|join|[,(])$/i.test(before ?? ""));
    else if (token === ")") listing.pop();
    else if (ENDS_FROM.test(token) || /^from$/i.test(token)) listing.splice(-1, 1, /^from$/i.test(token));
    else if (token === "*" && /^(,|from|into)$/i.test(tokens[at + 1] ?? "")) words.add("*");
    const word = unquoted(token);
    if (word === undefined) continue;
    words.add(word.toLowerCase());
    if (before === "." || ENDS_FROM.test(token)) continue;
    const { parts, next } = nameAt(tokens, at);
    // A batch can start with a procedure's name, and a scalar function is always called with its schema.
    const isCalled = before === undefined || (next === "(" && parts.length > 1);
    const isRead = BEFORE_OBJECT.test(before ?? "") || (inList && (before === "," || before === "("));
    if ((isCalled || isRead) && parts.at(-1)) names.push(parts);
  }
  return { names, words };
}
