import { quote } from "../base/index.js";
import { invalid } from "./stage.js";

// V1 patterns are in Rust's syntax, where \d, \s and \w cover all of Unicode. RE2's cover ASCII, so they are spelled out.
const ESCAPE = String.raw`\\[pPxuU]\{[^}]*\}|\\[pP].|\\x\w{2}|\\u\w{4}|\\U\w{8}|\\.`;
const CLASS = String.raw`\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]`;
const TOKEN = new RegExp(String.raw`${ESCAPE}|${CLASS}|\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)]|\{\d+(?:,\d*)?\}|.`, "gsu");
const CLASS_TOKEN = new RegExp(String.raw`${ESCAPE}|\[:\^?[a-z]+:\]|&&|--|~~|\[`, "gsu");
const WORD = String.raw`\p{Alphabetic}\p{M}\p{Nd}\p{Pc}`;

export const WORD_CHARACTER = new RegExp(`[${WORD}\\u200c-\\u200d]`, "u");

let nonWordRanges: string | undefined;

/** RE2 can't negate a union inside a class, as `[^\W_]` needs, so the ranges are listed. */
function nonWord(): string {
  if (nonWordRanges !== undefined) return nonWordRanges;
  let ranges = "";
  let start = 0;
  for (let point = 0; point <= 0x110000; point++) {
    if (point < 0x110000 && !WORD_CHARACTER.test(String.fromCodePoint(point))) continue;
    if (start < point) ranges += `\\x{${start.toString(16)}}-\\x{${(point - 1).toString(16)}}`;
    start = point + 1;
  }
  nonWordRanges = ranges;
  return ranges;
}

const ESCAPES = new Map([
  ["\\d", "\\p{Nd}"],
  ["\\D", "\\P{Nd}"],
  ["\\s", "\\p{White_Space}"],
  ["\\S", "\\P{White_Space}"],
  ["\\w", `${WORD}\\x{200c}\\x{200d}`],
]);

function classMember(token: string): string {
  if (["&&", "--", "~~", "["].includes(token)) {
    throw invalid(
      `${quote(token)} inside [...] isn't supported. List the characters, with a backslash before this one.`,
    );
  }
  if (token === "\\W") return nonWord();
  return ESCAPES.get(token) ?? token.replace(/^\\[uU]\{?(\w+)\}?$/, "\\x{$1}");
}

function translated(token: string): string {
  if (token === "\\w" || token === "\\W") return `[${token === "\\W" ? "^" : ""}${classMember("\\w")}]`;
  if (token === "\\<" || token === "\\>") throw invalid(`${token} isn't supported. Use \\b, or ${token[1]} alone.`);
  if (token[0] === "\\") return classMember(token);
  return token[0] === "[" ? `[${token.slice(1).replace(CLASS_TOKEN, classMember)}` : token;
}

/** A pattern's atoms and operators, in RE2's syntax. */
export function patternTokens(pattern: string): string[] {
  return (pattern.match(TOKEN) ?? []).map(translated);
}

/** Whether a token matches one character, rather than grouping, repeating or asserting. */
export function isAtom(token: string): boolean {
  return !/^(?:[()|*+?^$]|\{\d|\\[AzbB])/.test(token);
}
