import { SaxesParser } from "saxes";
import { figure } from "../../base/index.js";
import { MAX_ROW_BYTES } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import { DOCUMENT_SCOPE, elementIn, markup, type XmlElement } from "./elements.js";
import { entitiesIn } from "./entities.js";

/** A stretch of a document. One after the other, the pieces are all of its text. */
export type Piece = {
  /** What lies between it and the last: white space, comments, text, the prolog. */
  before: string;
} & (
  | { kind: "whole"; element: XmlElement /** Those inside it that were chosen too. */; inner: XmlElement[] }
  | { kind: "open" | "close"; element: XmlElement }
  | { kind: "end" }
);

/** Is asked about every element in order, before its content is known. The root's depth is 0. */
export type Chooser = (element: XmlElement, depth: number) => boolean;

/** For one piece. */
export interface Limits {
  maxBytes?: number;
  maxElements?: number;
  /** What to do about one that passes them. */
  advice: string;
}

const MAX_DEPTH = 200;
/** Entities may add this many characters, and as many times the file's own. */
const [FREE_EXPANSION, EXPANSION_FACTOR] = [1_000_000, 10];

/** Cuts a document into the elements that are chosen, each with all that it holds, and the tags around them. */
export async function* cut(
  place: string,
  texts: AsyncIterable<string> | Iterable<string>,
  choose: Chooser,
  { maxBytes = MAX_ROW_BYTES, maxElements = 500_000, advice }: Limits,
): AsyncGenerator<Piece[]> {
  const parser = new SaxesParser();
  const open: XmlElement[] = [];
  let pieces: Piece[] = [];
  let whole: (Piece & { kind: "whole" }) | undefined;
  // `held` is the text from the position `base`, and tags have been taken up to `done`.
  let [held, base, done, before] = ["", 0, 0, ""];
  let [pieceStart, elements, expanded, ending] = [0, 0, 0, false];

  function fail(message: string, line = parser.line): never {
    throw badFile(`${place}, line ${line}: ${message}`);
  }
  function refuseLarge(end: number): void {
    if (end + expanded - pieceStart <= maxBytes && elements <= maxElements) return;
    const limit = elements > maxElements ? `${figure(maxElements)} elements` : `${maxBytes / 1024 / 1024} MB`;
    fail(
      `${whole ? `<${whole.element.name}>` : "the text"} passes the limit of ${limit}. ${advice}`,
      whole?.element.line,
    );
  }
  /** The tag that has just ended. What came before it goes to the element that it is in, or else to the next piece. */
  function takeTag(): string {
    const end = parser.position - base;
    const start = held.lastIndexOf("<", end - 1);
    before = held.slice(done - base, start);
    if (whole && before !== "") open.at(-1)?.content.push(before);
    done = parser.position;
    refuseLarge(done);
    return held.slice(start, end);
  }
  function give(piece: Piece): void {
    pieces.push(piece);
    [pieceStart, elements, whole] = [done + expanded, 0, undefined];
  }
  function addText(text: string): void {
    const element = open.at(-1);
    if (whole && element) element.text += text;
  }

  parser.on("error", ({ message }) => {
    const fault = message.replace(/^\d+:\d+: |\.$/g, "").slice(0, 200);
    fail(
      ending
        ? `the file ends early (${fault}). It may be cut off: save it again.`
        : `this isn't well-formed XML: ${fault}. Correct the file.`,
    );
  });
  parser.on("doctype", (doctype) => {
    for (const [name, textOf] of entitiesIn(doctype, fail)) {
      const get = () => {
        expanded += textOf().length;
        refuseLarge(parser.position);
        if (expanded <= FREE_EXPANSION + parser.position * EXPANSION_FACTOR) return textOf();
        return fail(`entities make the file over ${EXPANSION_FACTOR} times as long. Write their text in their place.`);
      };
      Object.defineProperty(parser.ENTITIES, name, { get });
    }
  });
  parser.on("opentag", ({ name, attributes }) => {
    if (open.length === MAX_DEPTH) fail(`elements lie more than ${MAX_DEPTH} deep. Flatten the file.`);
    const parent = open.at(-1);
    const element = elementIn(parent?.scope ?? DOCUMENT_SCOPE, name, attributes, parser.line);
    elements++;
    element.tags = [takeTag(), ""];
    const chosen = choose(element, open.length);
    open.push(element);
    if (whole) {
      parent?.content.push(element);
      if (chosen) whole.inner.push(element);
    } else if (chosen) whole = { kind: "whole", before, element, inner: [] };
    else give({ kind: "open", before, element });
  });
  parser.on("closetag", ({ isSelfClosing }) => {
    before = "";
    const tag = isSelfClosing ? "" : takeTag();
    const element = open.pop();
    if (element?.tags) element.tags[1] = tag;
    if (whole && whole.element === element) give(whole);
    else if (!whole && element) give({ kind: "close", before, element });
  });
  parser.on("text", addText);
  parser.on("cdata", addText);

  for await (const text of texts) {
    held = held.slice(done - base) + text;
    base = done;
    parser.write(text);
    refuseLarge(base + held.length);
    if (pieces.length > 0) yield pieces;
    pieces = [];
  }
  ending = true;
  parser.close();
  yield [...pieces, { kind: "end", before: held.slice(done - base) }];
}

/** A piece as it was written, or as it has been edited. */
export function textOfPiece(piece: Piece): string {
  if (piece.kind === "end") return piece.before;
  if (piece.kind === "whole") return piece.before + markup(piece.element);
  return piece.before + (piece.element.tags?.[piece.kind === "open" ? 0 : 1] ?? "");
}

/** A document that is held in memory: its root, and its text with whatever is then done to that. */
export async function parseWhole(place: string, texts: AsyncIterable<string> | Iterable<string>, limits: Limits) {
  const all: Piece[] = [];
  for await (const pieces of cut(place, texts, (_, depth) => depth === 0, limits)) all.push(...pieces);
  const [first] = all;
  if (first?.kind !== "whole") throw new Error("A document has a root");
  return { root: first.element, text: () => all.map(textOfPiece).join("") };
}
