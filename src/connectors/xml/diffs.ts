import { escapeCharacter } from "../../base/index.js";
import { isBlank } from "../files/destination.js";
import { DOCUMENT_FIELDS, DOCUMENT_LIMIT, fieldText } from "../files/diffs.js";
import { badFile, type Input, usingExisting } from "../files/input.js";
import type { FileLocation } from "../files/location.js";
import { checkWritable, replaceFile } from "../files/replace.js";
import type { DiffDestination, DiffDocument } from "../types.js";
import { append } from "./edit.js";
import { childFor, childrenOf, closeTag, markup, NOT_XML, setText, type XmlElement } from "./elements.js";
import { cut, type Piece, textOfPiece } from "./parse.js";
import type { Texts } from "./rows.js";
import type { XmlSettings } from "./settings.js";
import { emptyDocument, encodingOf, inEncodingOf, textsOf, writtenEncoding } from "./text.js";

const INDENT = { row: "\n  ", level: "  " };

function rowFor(root: XmlElement, document: DiffDocument, index: number): string {
  const row = childFor(root, "row");
  const add = (name: string, text: string) => setText(append(row, childFor(row, name), INDENT, 0), text);
  add("index", String(index));
  // JSON has its own way to write what XML can't hold.
  const unfit = new RegExp(NOT_XML, "gu");
  for (const field of DOCUMENT_FIELDS) add(field, fieldText(document, field).replace(unfit, escapeCharacter));
  return INDENT.row + markup(row);
}

/** V1's layout: a `row` in `data` for each document. */
export function xmlDiffs({ encoding }: XmlSettings, file: FileLocation): DiffDestination {
  const limits = { ...DOCUMENT_LIMIT, advice: "Move the file away." };
  async function* piecesOf(texts: Texts): AsyncGenerator<Piece> {
    for await (const pieces of cut(file.place, texts, (_, depth) => depth === 1, limits)) {
      for (const piece of pieces) {
        const lacks = (field: string) => piece.kind === "whole" && childrenOf(piece.element, field).length === 0;
        if ((piece.kind === "open" && piece.element.local !== "data") || DOCUMENT_FIELDS.some(lacks)) {
          throw badFile(`${file.place} doesn't hold a diff document in each <row> of <data>. Choose another file.`);
        }
        yield piece;
      }
    }
  }
  const filled = async (input: Input) => !(await isBlank(input, await encodingOf(input, encoding)));
  return {
    async check(signal) {
      await checkWritable(file);
      await usingExisting(file, signal, async (input) => {
        await writtenEncoding(input, encoding);
        if (await filled(input))
          for await (const { kind } of piecesOf(textsOf(input, encoding))) if (kind === "whole") break;
      });
    },
    write: (document, { signal }) =>
      replaceFile(file, {
        encoding,
        encodingOf: (input) => writtenEncoding(input, encoding),
        signal,
        async write(input, output) {
          const texts =
            input && (await filled(input)) ? textsOf(input, encoding) : [emptyDocument(output, "<data>", "data")];
          let count = 0;
          for await (const piece of piecesOf(texts)) {
            if (piece.kind === "whole" && childrenOf(piece.element, "uuid")[0]?.text.trim() === document.uuid)
              return false;
            if (piece.kind === "whole") count++;
            if (piece.kind === "open") output.write(textOfPiece(piece).replace(/\s*\/>$/, ">"));
            else if (piece.kind !== "close") output.write(textOfPiece(piece));
            else {
              const row = inEncodingOf(output, rowFor(piece.element, document, count));
              output.write(`${piece.before.trimEnd()}${row}\n${closeTag(piece.element)}`);
            }
            await output.drain();
          }
          return true;
        },
      }),
  };
}
