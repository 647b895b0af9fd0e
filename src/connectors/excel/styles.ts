import { childFor, childrenOf, markup, setAttribute, type XmlElement } from "../xml/elements.js";
import { readPart } from "./parts.js";
import type { Numeral } from "./values.js";
import { partOf, type Sheet, type Workbook } from "./workbook.js";

/** Gives styles that are like a cell's own but for one thing. New ones go last, so that no other cell changes. */
export interface Styles {
  isGeneral(style: number): boolean;
  showing(style: number, numeral: Numeral): number;
  /** As after a typed apostrophe: the text stays text when someone edits the cell. */
  quoted(style: number): number;
}

const BUILT_IN = new Map([
  ["General", "0"],
  ["0", "1"],
]);
const FIRST_CUSTOM = 164;

function addTo(list: XmlElement, element: XmlElement): number {
  list.content.push(element);
  const count = childrenOf(list).length;
  setAttribute(list, "count", String(count));
  return count - 1;
}

/** `formats` is kept up to date. */
export async function openStyles(book: Workbook, { formats }: Sheet): Promise<Styles> {
  const part = partOf(book, "styles") ?? "";
  const { root, text } = await readPart(book.archive, part);
  book.archive.put(part, () => [text()]);
  function section(local: string, at: number): XmlElement {
    const [found = childFor(root, local)] = childrenOf(root, local);
    if (!root.content.includes(found)) root.content.splice(at, 0, found);
    return found;
  }
  const list = section("cellXfs", root.content.length);
  const styles = childrenOf(list, "xf");

  function formatId(formatCode: string): string {
    const all = [root, ...childrenOf(root, "dxfs").flatMap((each) => childrenOf(each))]
      .flatMap((each) => [each, ...childrenOf(each, "numFmts")])
      .flatMap((each) => childrenOf(each, "numFmt"));
    const own = section("numFmts", 0);
    const known = childrenOf(own).find(({ attributes }) => attributes.formatCode === formatCode)?.attributes.numFmtId;
    const numFmtId = String(all.reduce((id, each) => Math.max(id, Number(each.attributes.numFmtId) + 1), FIRST_CUSTOM));
    if (!known) addTo(own, childFor(own, "numFmt", { numFmtId, formatCode }));
    return known ?? numFmtId;
  }

  const made = new Map<string, number>();
  function like(style: number, label: string, changes: () => Record<string, string>, format = formats[style]): number {
    const known = made.get(`${style} ${label}`);
    if (known !== undefined) return known;
    const wanted = childFor(list, "xf", { ...styles[style]?.attributes, ...changes() });
    wanted.content = styles[style]?.content ?? [];
    const spelling = markup(wanted);
    let found = styles.findIndex((each) => markup({ ...each, tags: undefined }) === spelling);
    if (found < 0) {
      found = addTo(list, wanted);
      styles.push(wanted);
      formats[found] = format ?? "plain";
    }
    made.set(`${style} ${label}`, found);
    return found;
  }

  return {
    isGeneral: (style) => (styles[style]?.attributes.numFmtId ?? "0") === "0",
    showing: (style, { code, format }) =>
      like(style, code, () => ({ numFmtId: BUILT_IN.get(code) ?? formatId(code), applyNumberFormat: "1" }), format),
    quoted: (style) => like(style, "'", () => ({ quotePrefix: "1" })),
  };
}
