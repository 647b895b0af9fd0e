// Edits to a workbook's small parts, and saving it. Every part that isn't edited keeps its bytes.
import { posix } from "node:path";
import { Readable } from "node:stream";
import yazl from "yazl";
import { quote } from "../../base/index.js";
import { badFile } from "../files/input.js";
import type { Output } from "../files/output.js";
import { foldName } from "../untyped/names.js";
import { childFor, childrenOf, nameLike, newElement, setAttribute, type XmlElement } from "../xml/elements.js";
import { parseWhole } from "../xml/parse.js";
import { type Archive, archiveOf } from "./archive.js";
import { openWorkbook, partOf, relationsPart, type Workbook } from "./workbook.js";

const PROLOG = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const TYPES = "[Content_Types].xml";
const SCHEMAS = "http://schemas.openxmlformats.org";
const RELATIONS = `${SCHEMAS}/officeDocument/2006/relationships`;
/** A workbook that was saved as "Strict Open XML" has other namespaces. */
const STRICT = "http://purl.oclc.org/ooxml";
const contentType = (kind: string) => `application/vnd.openxmlformats-officedocument.spreadsheetml.${kind}+xml`;

export const PART_LIMITS = { advice: "Write to a workbook of its own." };

const STYLES = `<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>\
<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>\
<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>\
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>\
<cellXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/></cellXfs>\
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>`;

export const readPart = (archive: Archive, part: string) =>
  parseWhole(`${archive.place}, ${part}`, archive.texts(part), PART_LIMITS);

export async function editPart<T>(archive: Archive, part: string, edit: (root: XmlElement) => T): Promise<T> {
  const { root, text } = await readPart(archive, part);
  const result = edit(root);
  archive.put(part, () => [text()]);
  return result;
}

export function dropChildren(parent: XmlElement, isDropped: (child: XmlElement) => boolean): void {
  parent.content = parent.content.filter((each) => typeof each === "string" || !isDropped(each));
}

/** The first number from 1 that isn't taken. */
function firstFree(isTaken: (number: number) => boolean): number {
  let number = 1;
  while (isTaken(number)) number++;
  return number;
}

/** Adds a part that the workbook refers to, and gives the relation's id and namespace. */
async function addPart({ archive, main }: Workbook, kind: string, stem: string, element: string, content: string) {
  const { uri } = (await readPart(archive, main)).root;
  const namespace = uri.startsWith(STRICT) ? `${STRICT}/officeDocument/relationships` : RELATIONS;
  const targetOf = (number: number) => `${stem}${kind === "styles" && number === 1 ? "" : number}.xml`;
  const inFolder = (target: string) => posix.join(posix.dirname(main), target);
  const Target = targetOf(firstFree((number) => archive.has(inFolder(targetOf(number)))));
  archive.put(inFolder(Target), () => [`${PROLOG}<${element} xmlns="${uri}">${content}</${element}>`]);
  await editPart(archive, TYPES, (root) =>
    root.content.push(childFor(root, "Override", { PartName: `/${inFolder(Target)}`, ContentType: contentType(kind) })),
  );
  return editPart(archive, relationsPart(main), (root) => {
    const Id = `rId${firstFree((number) => childrenOf(root).some(({ attributes }) => attributes.Id === `rId${number}`))}`;
    root.content.push(childFor(root, "Relationship", { Id, Type: `${namespace}/${kind}`, Target }));
    return { Id, namespace };
  });
}

export function newWorkbook(place: string): Promise<Workbook> {
  const archive = archiveOf(place);
  const put = (part: string, text: string) => archive.put(part, () => [PROLOG + text]);
  const type = /\.xlsm$/i.test(place)
    ? "application/vnd.ms-excel.sheet.macroEnabled.main+xml"
    : contentType("sheet.main");
  const relations = (list: string) =>
    `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${list}</Relationships>`;
  put(
    TYPES,
    `<Types xmlns="${SCHEMAS}/package/2006/content-types"><Default Extension="xml" ContentType="application/xml"/>\
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>\
<Override PartName="/xl/workbook.xml" ContentType="${type}"/></Types>`,
  );
  put(
    "_rels/.rels",
    relations(`<Relationship Id="rId1" Type="${RELATIONS}/officeDocument" Target="xl/workbook.xml"/>`),
  );
  put("xl/_rels/workbook.xml.rels", relations(""));
  put(
    "xl/workbook.xml",
    `<workbook xmlns="${SCHEMAS}/spreadsheetml/2006/main" xmlns:r="${RELATIONS}"><bookViews><workbookView/></bookViews><sheets/></workbook>`,
  );
  return openWorkbook(archive);
}

/** It goes last, since other parts refer to sheets by their position. */
export async function addSheet(book: Workbook, name: string): Promise<Workbook> {
  const empty = '<dimension ref="A1"/><sheetFormatPr defaultColWidth="20" defaultRowHeight="15"/><sheetData/>';
  const { Id, namespace } = await addPart(book, "worksheet", "worksheets/sheet", "worksheet", empty);
  await editPart(book.archive, book.main, (root) => {
    const [list = root] = childrenOf(root, "sheets");
    const others = childrenOf(list).map(({ attributes }) => attributes);
    if (others.some((other) => foldName(other.name ?? "") === foldName(name))) {
      throw badFile(
        `${book.archive.place}: ${quote(name)} is a chart, or no ordinary sheet. Choose another sheet_name.`,
      );
    }
    const sheetId = String(Math.max(0, ...others.map((other) => Number(other.sheetId) || 0)) + 1);
    const declared: Record<string, string> = list.scope.get("r") === namespace ? {} : { "xmlns:r": namespace };
    list.content.push(newElement(list.scope, nameLike(list, "sheet"), { ...declared, name, sheetId, "r:id": Id }));
  });
  return openWorkbook(book.archive);
}

export async function withStyles(book: Workbook): Promise<Workbook> {
  if (partOf(book, "styles")) return book;
  await addPart(book, "styles", "styles", "styleSheet", STYLES);
  return openWorkbook(book.archive);
}

/** What the workbook's elements are called that come before `calcPr`, from `sheets` on. */
const BEFORE_CALCULATION = ["sheets", "functionGroups", "externalReferences", "definedNames"];

/** Excel works formulas out on opening only if it is asked to. */
export function askForCalculation({ archive, main }: Workbook): Promise<void> {
  return editPart(archive, main, (root) => {
    const [found] = childrenOf(root, "calcPr");
    if (found) return setAttribute(found, "fullCalcOnLoad", "1");
    const at = root.content.findLastIndex(
      (each) => typeof each !== "string" && BEFORE_CALCULATION.includes(each.local),
    );
    root.content.splice(at + 1, 0, childFor(root, "calcPr", { fullCalcOnLoad: "1" }));
  });
}

/** Takes a part out, with its type and its owner's relation to it. */
export async function dropPart(archive: Archive, owner: string, { id, part }: { id: string; part: string }) {
  archive.remove(part);
  const names = ({ attributes: { Id, PartName } }: XmlElement) => Id === id || PartName === `/${part}`;
  for (const list of [TYPES, relationsPart(owner)]) await editPart(archive, list, (root) => dropChildren(root, names));
}

/** Excel takes a chain with a cell that has lost its formula for damage, and makes a missing one anew. */
export async function dropCalculationChain({ archive, main, relations }: Workbook): Promise<void> {
  const chain = relations.find(({ kind }) => kind === "calcChain");
  if (chain) await dropPart(archive, main, chain);
}

export async function save(archive: Archive, output: Output): Promise<void> {
  const zip = new yazl.ZipFile();
  const packed = zip.outputStream as Readable;
  let reading: Readable | undefined;
  zip.on("error", (error) => packed.destroy(error));
  for (const name of archive.names()) {
    zip.addReadStreamLazy(name, { forceDosTimestamp: true, compressionLevel: 3 }, (give) => {
      reading = Readable.from(archive.bytes(name), { objectMode: false }).on("error", (error) => packed.destroy(error));
      give(null, reading);
    });
  }
  zip.end();
  try {
    for await (const block of packed) await output.copy(block);
  } finally {
    reading?.destroy();
  }
}
