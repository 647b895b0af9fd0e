import { type DocumentNode, type FieldNode, parse, type Source, visit } from "graphql";
import { figure } from "../base/index.js";
import { requestError } from "./errors.js";
import type { Limits } from "./limits.js";

export const tooDeep = ({ depth }: Limits) =>
  requestError("QUERY_TOO_DEEP", `The query is nested deeper than the limit of ${depth} levels. Split it up.`);

/** The parser keeps a token for each comment, and doesn't count those. */
function hasTooManyComments({ documentTokens }: Limits, text: string): boolean {
  let comments = 0;
  for (const _comment of text.matchAll(/#[^\n\r]*/g)) if (++comments > documentTokens) return true;
  return false;
}

/** Parses a document that is small enough to validate quickly: that takes time by the square of its fields. */
export function parseWithin(limits: Limits, source: string | Source): DocumentNode {
  if (hasTooManyComments(limits, typeof source === "string" ? source : source.body)) {
    throw requestError(
      "QUERY_TOO_LARGE",
      `The query has more than ${figure(limits.documentTokens)} comments. Remove them.`,
    );
  }
  let document: DocumentNode;
  try {
    document = parse(source, { maxTokens: limits.documentTokens });
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep(limits);
    if (!(error instanceof Error && error.message.includes("Parsing aborted"))) throw error;
    const message = `The query has more than ${figure(limits.documentTokens)} tokens. Pass long lists as variables.`;
    throw requestError("QUERY_TOO_LARGE", message);
  }
  let selections = 0;
  const count = () => void selections++;
  function countField({ alias }: FieldNode): void {
    count();
    // Introspection repeats an alias for every item, without a resolver of ours to count it.
    if (!alias || alias.value.length <= limits.aliasLength) return;
    throw requestError(
      "QUERY_TOO_LARGE",
      `An alias has more than ${figure(limits.aliasLength)} characters. Shorten it.`,
    );
  }
  visit(document, { Field: countField, FragmentSpread: count, InlineFragment: count });
  if (selections <= limits.documentFields) return document;
  throw requestError(
    "QUERY_TOO_LARGE",
    `The query has more than ${figure(limits.documentFields)} fields. Split it up.`,
  );
}
