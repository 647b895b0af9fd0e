// The part of XPath that can be decided at an element's opening tag, and so on a file of any size.
import type { XmlElement } from "./elements.js";
import { NAME } from "./names.js";

export interface Step {
  /** Any number of elements may lie between it and the step before. */
  deep: boolean;
  prefix?: string;
  /** Undefined for `*`. */
  local?: string;
  /** `[@name]` and `[@name="value"]`. */
  tests: { attribute: string; value?: string }[];
}

const TEST = String.raw`\[\s*@(${NAME})\s*(?:=\s*(?:"([^"]*)"|'([^']*)')\s*)?\]`;
const STEP = String.raw`(//?)(?:(${NAME}):)?(?:\*|(${NAME}))((?:${TEST})*)`;

/** The steps from the document. A relative path starts at the root element, as in V1. Undefined for any other XPath. */
export function stepsOf(xpath = "./*"): Step[] | undefined {
  const absolute = xpath.startsWith("/") ? xpath : `/*${/^\.(?:\/|$)/.test(xpath) ? xpath.slice(1) : `/${xpath}`}`;
  const found = [...absolute.matchAll(new RegExp(STEP, "guy"))];
  if (found.map(([text]) => text).join("") !== absolute) return undefined;
  return found.map(([, slashes, prefix, local, tests = ""]) => ({
    deep: slashes === "//",
    prefix,
    local,
    tests: [...tests.matchAll(new RegExp(TEST, "gu"))].map(([, attribute = "", double, single]) => ({
      attribute,
      value: double ?? single,
    })),
  }));
}

export type Namespaces = Record<string, string> | null | undefined;

/** Undefined for a prefix that isn't declared. */
export const uriOf = (prefix: string | undefined, namespaces: Namespaces) =>
  prefix === undefined ? "" : namespaces && Object.hasOwn(namespaces, prefix) ? namespaces[prefix] : undefined;

export type NameTest = (step: Step, element: XmlElement) => boolean;

export const exactly =
  (namespaces: Namespaces): NameTest =>
  ({ prefix, local }, element) =>
    local === undefined
      ? prefix === undefined || element.uri === uriOf(prefix, namespaces)
      : element.local === local && element.uri === uriOf(prefix, namespaces);

/** Is given a document's elements in order, and says of each how many steps lead to it: all of them for a row. */
export function follower(steps: readonly Step[], named: NameTest): (element: XmlElement, depth: number) => number {
  // For each depth, the steps that an element there may be.
  const awaited = [[0]];
  const passes = (step: Step, element: XmlElement) =>
    named(step, element) &&
    step.tests.every(({ attribute, value }) =>
      value === undefined ? attribute in element.attributes : element.attributes[attribute] === value,
    );
  return (element, depth) => {
    const next: number[] = [];
    let reached = 0;
    for (const at of awaited[depth] ?? []) {
      const step = steps[at];
      if (step?.deep && !next.includes(at)) next.push(at);
      if (!step || !passes(step, element)) continue;
      reached = Math.max(reached, at + 1);
      if (!next.includes(at + 1)) next.push(at + 1);
    }
    awaited[depth + 1] = next;
    return reached;
  };
}
