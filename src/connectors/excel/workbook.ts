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

async function relationsOf(archive: Archive, owner: string): Promise<Relation[]> {
  const folder = posix.dirname(owner);
  const list = posix.join(folder, "_rels", `${posix.basename(owner)}.rels`);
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

function choose(place: string, sheets: Listed[], wanted: string | undefined): Listed {
  const sheet =
    wanted === undefined
      ? (sheets.find(({ visible }) => visible) ?? sheets[0])
      : (sheets.find(({ name }) => name === wanted) ?? sheets.find(({ name }) => foldName(name) === foldName(wanted)));
  if (sheet) return sheet;
  if (wanted === undefined) throw badFile(`${place} has no worksheet. Save it again.`);
  const names = sheets.map(({ name }) => name);
  throw badFile(`${place} has no sheet named ${quote(wanted)}. ${suggest(wanted, names)}`);
}

export async function openSheet(input: Input, wanted: string | undefined): Promise<Sheet> {
  const archive = await openArchive(input);
  const main = (await relationsOf(archive, "")).find(({ kind }) => kind === "officeDocument")?.part;
  if (!main?.endsWith(".xml")) throw badFile(`${input.place} isn't an .xlsx workbook. Save it as one.`);
  const relations = await relationsOf(archive, main);
  const sheets: Listed[] = [];
  let [from1904, uncalculated] = [false, false];
  await archive.parse(main, {
    open(element, attributes) {
      if (element === "workbookPr") from1904 ||= isOn(attributes.date1904);
      if (element === "calcPr") uncalculated ||= isOn(attributes.fullCalcOnLoad);
      if (element !== "sheet") return;
      const [, id] = Object.entries(attributes).find(([name]) => name.endsWith(":id")) ?? [];
      const part = relations.find((relation) => relation.id === id && relation.kind === "worksheet")?.part;
      if (part)
        sheets.push({ name: attributes.name ?? "", part, visible: (attributes.state ?? "visible") === "visible" });
    },
  });
  const { name, part } = choose(input.place, sheets, wanted);
  const partOf = (wantedKind: string) => relations.find(({ kind }) => kind === wantedKind)?.part;
  return {
    place: `${input.place}, sheet ${quote(name)}`,
    alternatives: sheets.flatMap((other) =>
      wanted === undefined && other.visible && other.name !== name ? other.name : [],
    ),
    archive,
    part,
    from1904,
    uncalculated,
    formats: await cellFormats(archive, partOf("styles")),
    sharedString: await sharedStrings(archive, partOf("sharedStrings")),
  };
}
