import * as z from "zod";
import { quote } from "../base/index.js";
import { mapText } from "./cells.js";
import { compilePattern, type Match, type Pattern } from "./pattern.js";
import { inOut, text } from "./settings.js";
import { described, invalid, transformer } from "./stage.js";

const SYNTAX = /[\\.+*?()|[\]{}^$]/;
const REFERENCE = /\$\$|\$\{\w+\}|\$\w+|\$|[^$]+/g;

function expander(replacement: string, { groupCount, namedGroups }: Pattern): (match: Match) => string {
  const parts = (replacement.match(REFERENCE) ?? []).map((token) => {
    if (token === "$$" || token === "$") return "$";
    if (token[0] !== "$") return token;
    const group = token.replace(/[${}]/g, "");
    const number = /^\d+$/.test(group)
      ? Number(group)
      : Object.hasOwn(namedGroups, group)
        ? namedGroups[group]
        : undefined;
    if (number !== undefined && number <= groupCount) return number;
    throw invalid(
      `replace has ${quote(token)}, and the pattern has no such group. Write \${1} when text follows a group, and $$ for a dollar sign.`,
    );
  });
  return (match) => parts.map((part) => (typeof part === "string" ? part : match.group(part))).join("");
}

/** Replaces the first `limit` matches, or all for -1. Plain text needs no engine, and its replacement is plain too. */
async function replacer(source: string, setting: string, replacement: string, limit: number) {
  if (source !== "" && !SYNTAX.test(source)) {
    return (value: string) => {
      let count = 0;
      return value.replaceAll(source, (found) => (limit < 0 || count++ < limit ? replacement : found));
    };
  }
  const pattern = await compilePattern(source, setting);
  const expand = expander(replacement, pattern);
  return (value: string) => {
    let [result, at, count] = ["", 0, 0];
    for (const match of limit === 0 ? [] : pattern.matches(value)) {
      result += value.slice(at, match.start) + expand(match);
      at = match.end;
      if (++count === limit) break;
    }
    return result + value.slice(at);
  };
}

const searchSettings = z.strictObject({ ...inOut, search: text, replace: text });

function replacing(limit: number) {
  return transformer(searchSettings, async (config, columns) =>
    mapText(config, columns, await replacer(config.search, "search", config.replace, limit)),
  );
}

const replace = transformer(
  z.strictObject({ ...inOut, query: text, replace: text, maxN: z.int().min(-1).default(-1) }),
  async (config, columns) =>
    mapText(config, columns, await replacer(config.query, "query", config.replace, config.maxN)),
);

const contains = transformer(z.strictObject({ ...inOut, match: text }), async (config, columns) => {
  const pattern = await compilePattern(config.match, "match");
  return mapText(config, columns, (value) => String(pattern.test(value)), "boolean");
});

const matchSingle = transformer(z.strictObject({ ...inOut, query: text }), async (config, columns) => {
  const pattern = await compilePattern(config.query, "query");
  if (pattern.groupCount === 0) throw invalid("query has no group. Put parentheses around the part to keep.");
  return mapText(config, columns, (value) => pattern.matches(value).next().value?.group(1) ?? null);
});

export const regexTransformers = {
  "strings.match_contains": described("Whether a pattern occurs, as a boolean.", contains),
  "strings.replace": described("Replaces the first match of a pattern.", replacing(1)),
  "strings.replace_all": described("Replaces every match of a pattern.", replacing(-1)),
  "regex.replace": described("Replaces the first `maxN` matches of a pattern, or all for -1.", replace),
  "regex.match_single": described("Group 1 of a pattern's first match, or NULL.", matchSingle),
};
