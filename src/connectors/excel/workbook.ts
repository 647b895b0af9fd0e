import { posix } from "node:path";
import { quote, suggest } from "../../base/index.js";
import { badFile, type Input } from "../files/input.js";
import { foldName } from "../untyped/names.js";
import { type Archive, openArchive } from "./archive.js";
import { cellFormats, type Format } from "./formats.js";
import { sharedStrings } from "./strings.js";

/** One sheet, and what it takes to understand its cells. */
export interface Sheet {
  place: string;
  /** The other visible sheets, if this one was chosen only for being first. */
  alternatives: string[];
  archive: Archive;
  part: string;
  formats: Format[];
  from1904: boolean;
  /** The workbook asks to be calculated when it is opened, as one does that a library wrote. */
  uncalculated: boolean;
  sharedString(index: number): string | undefined;
}

interface Relation {
  id: string;
  kind: string;
  part: string;
}

/** The part that lists what another refers to. */
export const relationsPart = (owner: string) =>
  posix.join(posix.dirname(owner), "_rels", `${posix.basename(owner)}.rels`);

export async function relationsOf(archive: Archive, owner: string): Promise<Relation[]> {
  const [folder, list] = [posix.dirname(owner), relationsPart(owner)];
  const relations: Relation[] = [];
  if (!archive.has(list)) return relations;
  await archive.parse(list, {
    open(name, { Id = "", Type = "", Target = "" }) {
      if (name !== "Relationship") return;
      relations.push({ id: Id, kind: posix.basename(Type), part: posix.resolve("/", folder, Target).slice(1) });
    },
  });
  return relations;
}

export function isOn(attribute: string | undefined): boolean {
  return attribute === "1" || attribute === "true";
}

type Listed = { name: string; part: string; visible: boolean };

export interface Workbook extends Pick<Sheet, "archive" | "from1904" | "uncalculated"> {
  main: string;
  relations: Relation[];
  sheets: Listed[];
}

export const partOf = ({ relations }: Workbook, wanted: string) => relations.find(({ kind }) => kind === wanted)?.part;

/** The attribute by which an element refers to a relation. Its prefix is the file's choice. */
export const relationOf = (attributes: Record<string, string>) =>
  Object.entries(attributes).find(([name]) => name.endsWith(":id"))?.[1];

export async function openWorkbook(archive: Archive): Promise<Workbook> {
  const main = (await relationsOf(archive, "")).find(({ kind }) => kind === "officeDocument")?.part;
  if (!main?.endsWith(".xml")) throw badFile(`${archive.place} isn't an .xlsx workbook. Save it as one.`);
  const relations = await relationsOf(archive, main);
  const sheets: Listed[] = [];
  let [from1904, uncalculated] = [false, false];
  await archive.parse(main, {
    open(element, attributes) {
      if (element === "workbookPr") from1904 ||= isOn(attributes.date1904);
      if (element === "calcPr") uncalculated ||= isOn(attributes.fullCalcOnLoad);
      if (element !== "sheet") return;
      const part = relations.find(({ id, kind }) => id === relationOf(attributes) && kind === "worksheet")?.part;
      if (part)
        sheets.push({ name: attributes.name ?? "", part, visible: (attributes.state ?? "visible") === "visible" });
    },
  });
  return { archive, main, relations, sheets, from1904, uncalculated };
}

export function findSheet({ sheets }: Workbook, wanted: string | undefined): Listed | undefined {
  if (wanted === undefined) return sheets.find(({ visible }) => visible) ?? sheets[0];
  return sheets.find(({ name }) => name === wanted) ?? sheets.find(({ name }) => foldName(name) === foldName(wanted));
}

export async function sheetIn(book: Workbook, wanted: string | undefined): Promise<Sheet> {
  const { archive, sheets, from1904, uncalculated } = book;
  const found = findSheet(book, wanted);
  if (!found) {
    if (wanted === undefined) throw badFile(`${archive.place} has no worksheet. Save it again.`);
    const names = sheets.map(({ name }) => name);
    throw badFile(`${archive.place} has no sheet named ${quote(wanted)}. ${suggest(wanted, names)}`);
  }
  const { name, part } = found;
  return {
    place: `${archive.place}, sheet ${quote(name)}`,
    alternatives: sheets.flatMap((other) =>
      wanted === undefined && other.visible && other.name !== name ? other.name : [],
    ),
    archive,
    part,
    from1904,
    uncalculated,
    formats: await cellFormats(archive, partOf(book, "styles")),
    sharedString: await sharedStrings(archive, partOf(book, "sharedStrings")),
  };
}

export const workbookIn = async (input: Input) => openWorkbook(await openArchive(input));
