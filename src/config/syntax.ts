import type { YAMLError } from "yaml";
import type { Problem } from "./document.js";

const QUOTE_IT = "Put the value in single quotes.";

// The parser's own messages can quote the text at fault, which may be a password.
const ADVICE: Partial<Record<YAMLError["code"], string>> = {
  BAD_ALIAS: 'a bare * is a YAML alias. Quote a value that starts with *, as in "*".',
  BAD_DQ_ESCAPE: "this backslash starts no known escape. Double it, or use single quotes.",
  BAD_INDENT: "the indentation is wrong here, or a bracket above isn't closed. Line it up with its neighbours.",
  BAD_SCALAR_START: `a value can't start with this character. ${QUOTE_IT}`,
  BLOCK_AS_IMPLICIT_KEY: 'a key can\'t start here. Check the indentation, and quote a value that contains ": ".',
  BLOCK_IN_FLOW: "an indented block can't stand inside { } or [ ]. Check for a missing comma or bracket.",
  MISSING_CHAR: "a quote, bracket, comma, colon or space is missing here or just before.",
  MULTILINE_IMPLICIT_KEY: "this line has no key. Check its indentation, and put a space after the colon.",
  MULTIPLE_DOCS: "a second YAML document starts here. Remove the --- line, or use one file for each.",
  TAB_AS_INDENT: "YAML can't be indented with tabs. Use spaces.",
  TAG_RESOLVE_FAILED: `a value that starts with ! is a YAML tag. ${QUOTE_IT}`,
};

const ODD_SPACE = "[\\u00a0\\u1680\\u2000-\\u200b\\u202f\\u205f\\u3000\\ufeff]";
const MISPLACED_SPACE = new RegExp(`^-?${ODD_SPACE}|:${ODD_SPACE}|${ODD_SPACE}$`);
const RETYPE_SPACE = "there is a non-breaking or other special space here. Type an ordinary one, or quote the text.";
const COMMENT = "comments start with # here, in JSON too. Change this one, or remove it.";

/** What word processors, web pages and merges leave in a file. Each is looked for on one line. */
const DEBRIS: [RegExp, string][] = [
  [/^\s*```/, "this is a Markdown code fence. Remove the ``` lines."],
  [/(?<=^|\s)(\/\/|\/\* )/, COMMENT],
  [/^(<{7}|={7}|>{7})( |$)/, "this marks a merge conflict. Resolve it."],
  [new RegExp(`(^ *-?|[:\\]}"'] *)${ODD_SPACE}`), RETYPE_SPACE],
  [/^[\s-]*\w+\uff1a/, "this colon is a full-width one. Type an ordinary colon and a space."],
];

/** What is wrong with an unquoted key or value that YAML would accept, with characters that nobody meant. */
export function pastingFault(text: string): string | undefined {
  if (MISPLACED_SPACE.test(text)) return RETYPE_SPACE;
  if (/^(\/\/ |\/\* )/.test(text)) return COMMENT;
  if (!/^[“”„‘’].*[“”‘’]$/s.test(text)) return undefined;
  return "these are typographic quotes, which would become part of the text. Use straight ones, or put some around them.";
}

function debrisProblem(text: string, [from, to]: [number, number]): Problem | undefined {
  let start = text.slice(0, from).lastIndexOf("\n") + 1;
  const end = text.indexOf("\n", to);
  for (const line of text.slice(start, end < 0 ? undefined : end).split("\n")) {
    const found = DEBRIS.find(([pattern]) => pattern.test(line));
    if (found) return { at: start + line.search(found[0]), message: found[1] };
    start += line.length + 1;
  }
  return undefined;
}

/** Only the first syntax error is worth reading: the later ones follow from it. */
export function syntaxProblem(error: YAMLError, text: string): Problem {
  const [at] = error.pos;
  if (text.slice(Math.max(0, at - 1), at + 1) === "${") {
    return { at: at - 1, message: `inside { } or [ ], a variable needs quotes: "\${NAME}".` };
  }
  const unexpected = "this isn't valid YAML or JSON. Check the indentation, quotes and brackets here.";
  const advice = ADVICE[error.code];
  // A spoilt first key makes the whole document one text, and the parser only stumbles after the next comment.
  const first = Math.max(0, text.search(/^(?!---|%) *[^\s#]/m));
  const debris = debrisProblem(text, error.pos) ?? (advice ? undefined : debrisProblem(text, [first, first]));
  return debris ?? { at, message: advice ?? unexpected };
}
