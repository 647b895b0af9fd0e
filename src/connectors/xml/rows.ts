// Finds the elements that are a file's rows.
import { quote, RowtrailError } from "../../base/index.js";
import { badFile } from "../files/input.js";
import type { XmlElement } from "./elements.js";
import { selectAll } from "./full-path.js";
import { cut, type Piece, parseWhole } from "./parse.js";
import { exactly, follower, type NameTest, type Step, stepsOf, uriOf } from "./path.js";
import type { XmlSettings } from "./settings.js";

export type Texts = AsyncIterable<string> | Iterable<string>;

const IN_MEMORY = {
  maxElements: 200_000,
  advice:
    "That is for an xpath with more than names and tests of attributes. Simplify it, and choose among the rows with frames.filter.",
};

const loosely: NameTest = ({ local }, element) => !local || local.toLowerCase() === element.local.toLowerCase();

/** An xpath without rows looks just like an empty table, so one that only just misses them is refused. */
function nearMiss(place: string, { xpath = "" }: XmlSettings, { local, uri, line }: XmlElement): RowtrailError {
  const advice = uri
    ? `in the namespace ${JSON.stringify(uri)}. Give that a prefix, as in namespaces: {n: ${JSON.stringify(uri)}}, and put it before each name in xpath that is in it, as in n:${local}`
    : "without a namespace. Check the case of each name in xpath, and which of them have a namespace";
  return badFile(`${place}: xpath ${quote(xpath)} matches nothing, though line ${line} has <${local}> ${advice}.`);
}

/** The file's pieces, with the rows whole. `onTag` is told how many of the steps lead to each element. */
export async function* cutAtRows(
  place: string,
  texts: Texts,
  settings: XmlSettings,
  steps: readonly Step[],
  onTag?: (element: XmlElement, reached: number, depth: number) => void,
): AsyncGenerator<Piece[]> {
  const [follow, followLoosely] = [follower(steps, exactly(settings.namespaces)), follower(steps, loosely)];
  let [found, missed]: [boolean, XmlElement?] = [false];
  function isRow(element: XmlElement, depth: number): boolean {
    const reached = follow(element, depth);
    onTag?.(element, reached, depth);
    found ||= reached === steps.length;
    if (!found && followLoosely(element, depth) === steps.length) missed ??= element;
    return reached === steps.length;
  }
  yield* cut(place, texts, isRow, { advice: "If it holds many rows, set xpath to those." });
  if (!found && missed) throw nearMiss(place, settings, missed);
}

export async function* sourceRows(place: string, texts: Texts, settings: XmlSettings): AsyncGenerator<XmlElement[]> {
  const { xpath = "", namespaces } = settings;
  const steps = stepsOf(settings.xpath);
  if (steps) {
    const prefix = steps.find((step) => uriOf(step.prefix, namespaces) === undefined)?.prefix;
    if (prefix) {
      const advice = `Add it to sourceConfig, as in namespaces: {${prefix}: "the URI in the file"}.`;
      throw new RowtrailError("BAD_CONFIG", `xpath has the prefix ${quote(prefix)}, which namespaces lacks. ${advice}`);
    }
    for await (const pieces of cutAtRows(place, texts, settings, steps)) {
      yield pieces.flatMap((piece) => (piece.kind === "whole" ? [piece.element, ...piece.inner] : []));
    }
    return;
  }
  const { root } = await parseWhole(place, texts, IN_MEMORY);
  const rows = selectAll(root, xpath, namespaces);
  const [missed] = rows.length === 0 ? selectAll(root, xpath, namespaces, true) : [];
  if (missed) throw nearMiss(place, settings, missed);
  yield rows;
}
