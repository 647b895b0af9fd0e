import { type DocumentNode, parse, type Source, visit } from "graphql";
import { figure } from "../rows/errors.js";
import { requestError } from "./errors.js";
import type { Limits } from "./limits.js";

export const tooDeep = ({ depth }: Limits) =>
  requestError("QUERY_TOO_DEEP", `The query is nested deeper than the limit of ${depth} levels. Split it up.`);

/** Parses a document that is small enough to validate quickly: that takes time by the square of its fields. */
export function parseWithin(limits: Limits, source: string | Source): DocumentNode {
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
  visit(document, { Field: count, FragmentSpread: count, InlineFragment: count });
  if (selections <= limits.documentFields) return document;
  throw requestError(
    "QUERY_TOO_LARGE",
    `The query has more than ${figure(limits.documentFields)} fields. Split it up.`,
  );
}
