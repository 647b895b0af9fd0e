import type { YAMLError } from "yaml";
import type { Problem } from "./document.js";

const QUOTE_IT = "Put the value in single quotes.";

// The parser's own messages can quote the text at fault, which may be a password.
const ADVICE: Partial<Record<YAMLError["code"], string>> = {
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

/** Only the first syntax error is worth reading: the later ones follow from it. */
export function syntaxProblem(error: YAMLError, text: string): Problem {
  const [at] = error.pos;
  if (text.slice(Math.max(0, at - 1), at + 1) === "${") {
    return { at: at - 1, message: `inside { } or [ ], a variable needs quotes: "\${NAME}".` };
  }
  const unexpected = "this isn't valid YAML or JSON. Check the indentation, quotes and brackets here.";
  return { at, message: ADVICE[error.code] ?? unexpected };
}
