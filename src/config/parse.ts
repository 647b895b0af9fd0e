import { type Alias, isAlias, isMap, isScalar, isSeq, type Node, parseDocument, visit, type YAMLMap } from "yaml";
import { counted, quote } from "../base/index.js";
import type { Json, JsonObject } from "../rows/index.js";
import { type ConfigDocument, setMember, type Written } from "./document.js";
import { plainValue } from "./scalars.js";
import { pastingFault, syntaxProblem } from "./syntax.js";

const MAX_DEPTH = 64;
const MAX_VALUES = 500_000;
const MAX_CHARACTERS = 20_000_000;
const KNOWN_TAG = /^tag:yaml\.org,2002:(str|int|float|bool|null|timestamp|map|seq)$/;

function offsetOf(node: unknown): number {
  return (node as Node | null)?.range?.[0] ?? 0;
}

function isJsonText(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** What each alias stands for: the last anchor of its name before it. */
function aliasTargets(root: Node | null): Map<Alias, Node | undefined> {
  const anchors = new Map<string, Node>();
  const targets = new Map<Alias, Node | undefined>();
  visit(root, {
    Node(_key, node) {
      if (isAlias(node)) targets.set(node, anchors.get(node.source));
      else if (node.anchor) anchors.set(node.anchor, node);
    },
  });
  return targets;
}

/** YAML or JSON to plain data, with aliases and merge keys expanded. If it has problems, the data is incomplete. */
export function parseConfigText(text: string): ConfigDocument {
  const document: ConfigDocument = { root: null, entries: new WeakMap(), problems: [] };
  // The failsafe schema leaves every scalar as text, for plainValue to read.
  const parsed = parseDocument(text, { schema: "failsafe", uniqueKeys: false, prettyErrors: false });
  if (parsed.errors[0]) return { ...document, problems: [syntaxProblem(parsed.errors[0], text)] };
  const syntax = isJsonText(text) ? "json" : "yaml";
  const targets = aliasTargets(parsed.contents);
  const left = { values: MAX_VALUES, characters: MAX_CHARACTERS };
  let stopped = false;

  function problem(node: unknown, message: string): null {
    if (!stopped) document.problems.push({ at: offsetOf(node), message });
    return null;
  }

  function withinLimits(node: unknown, depth: number): boolean {
    left.values--;
    if (isScalar(node)) left.characters -= node.source?.length ?? 0;
    if (depth > MAX_DEPTH) problem(node, `this is nested over ${MAX_DEPTH} levels deep, or contains itself.`);
    else if (left.values < 0 || left.characters < 0) {
      problem(node, `with aliases expanded, this is over ${counted(MAX_VALUES, "value")} or 20 MB. Use fewer.`);
    } else return !stopped;
    stopped = true;
    return false;
  }

  function resolved(node: unknown): unknown {
    const fault = isScalar(node) && node.type === "PLAIN" && pastingFault(node.source ?? "");
    if (fault) problem(node, fault);
    if (!isAlias(node)) return node;
    return targets.get(node) ?? problem(node, "no anchor above has this name. Quote a value that starts with *.");
  }

  function pairsOf(map: YAMLMap, depth: number): Map<string, { key: unknown; value: unknown }> {
    const pairs = new Map<string, { key: unknown; value: unknown }>();
    const own = new Set<string>();
    for (const pair of map.items) {
      const key = resolved(pair.key);
      if (!withinLimits(key, depth)) break;
      if (!isScalar(key)) problem(pair.key ?? map, "a key must be plain text. Quote a value that starts with {.");
      else if (key.source === "<<" && key.type === "PLAIN") {
        const merged = resolved(pair.value);
        for (const part of isSeq(merged) ? merged.items.map(resolved) : [merged]) {
          if (!isMap(part)) problem(key, "<< merges a map, or a list of maps. Give it an alias such as *defaults.");
          else for (const [name, entry] of pairsOf(part, depth + 1)) if (!pairs.has(name)) pairs.set(name, entry);
        }
      } else {
        const name = key.source ?? "";
        if (own.has(name)) problem(pair.key, `the key ${quote(name)} is given twice. Remove one.`);
        own.add(name);
        pairs.set(name, pair);
      }
    }
    return pairs;
  }

  function build(node: unknown, depth: number): Json {
    if (!withinLimits(node, depth) || !(isScalar(node) || isSeq(node) || isMap(node))) return null;
    if (node.tag && !KNOWN_TAG.test(node.tag)) {
      return problem(
        node,
        `YAML tags aren't supported. Quote a value that starts with !; for a variable write \${NAME}.`,
      );
    }
    if (isScalar(node)) {
      const typed = node.tag ? !node.tag.endsWith(":str") : node.type === "PLAIN";
      return typed ? plainValue(node.source ?? "", syntax) : (node.source ?? "");
    }
    const container: JsonObject | Json[] = isSeq(node) ? [] : {};
    const entries = new Map<string, Written>();
    const pairs = isSeq(node)
      ? node.items.map((item, index) => [String(index), { key: item, value: item }] as const)
      : pairsOf(node, depth);
    for (const [name, pair] of pairs) {
      // These only hold anchors.
      if (depth === 0 && name.startsWith("x-")) continue;
      const value = resolved(pair.value);
      setMember(container, name, build(value, depth + 1));
      const spelling = isScalar(value) ? value.source : undefined;
      entries.set(name, { keyAt: offsetOf(pair.key), at: offsetOf(pair.value), text: spelling });
    }
    document.entries.set(container, entries);
    return container;
  }

  document.root = build(resolved(parsed.contents), 0);
  return document;
}
