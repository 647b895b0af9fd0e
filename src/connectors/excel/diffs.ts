import type { Row } from "../../rows/index.js";
import { DOCUMENT_FIELDS, fieldText } from "../files/diffs.js";
import { badFile, type Input, usingExisting } from "../files/input.js";
import type { FileLocation } from "../files/location.js";
import { checkWritable, replaceFile } from "../files/replace.js";
import type { DiffDestination, DiffDocument, WriteShape } from "../types.js";
import { foldName } from "../untyped/names.js";
import { tableFor, workbookAt } from "./destination.js";
import { gridRows } from "./grid.js";
import { textsIn, topRows } from "./layout.js";
import { rewrite } from "./rewrite.js";
import type { ExcelSettings } from "./settings.js";
import { MAX_CELL_CHARACTERS } from "./values.js";
import { findSheet, sheetIn, type Workbook } from "./workbook.js";

const SHAPE: WriteShape = {
  columns: DOCUMENT_FIELDS.map((name) => ({ name, type: "text" })),
  key: ["uuid"],
  owned: false,
};

const LISTS: readonly string[] = ["updates", "inserts", "deletes"];

/** How far a cut may move back, to find a place without a space that a reader might trim. */
const LEEWAY = 1000;

function cellsFor(json: string): string[] {
  const cells: string[] = [];
  for (let start = 0, end = 0; start < json.length; start = end) {
    end = start + MAX_CELL_CHARACTERS;
    const least = end - LEEWAY;
    while (end < json.length && end > least && /\s|[\ud800-\udfff]/.test(json.slice(end - 1, end + 1))) end--;
    if (/[\udc00-\udfff]/.test(json[end] ?? "")) end--;
    cells.push(json.slice(start, end));
  }
  return cells;
}

/** A list that is too long for a cell goes on in the rows below, which have the same uuid and no stats. */
function rowsFor(document: DiffDocument): Row[] {
  const fields = DOCUMENT_FIELDS.map((field) => {
    const text = fieldText(document, field);
    return {
      cells: LISTS.includes(field) ? cellsFor(text) : [text],
      repeated: !LISTS.includes(field) && field !== "stats",
    };
  });
  const length = Math.max(...fields.map(({ cells }) => cells.length));
  return Array.from({ length }, (_, row) => fields.map(({ cells, repeated }) => cells[repeated ? 0 : row] ?? null));
}

/** Whether a sheet has the header of diff documents. Undefined if it is missing or blank. */
async function holdsDocuments(book: Workbook, name: string | undefined): Promise<boolean | undefined> {
  const [header] = findSheet(book, name) ? await topRows(await sheetIn(book, name), 1, 1) : [];
  const names = textsIn(header).map((cell) => foldName(cell ?? ""));
  return header && DOCUMENT_FIELDS.every((field) => names.includes(field));
}

export function excelDiffs(settings: ExcelSettings, file: FileLocation): DiffDestination {
  async function open(input: Input | undefined) {
    const book = await workbookAt(file.place, input);
    const first = settings.sheet_name === undefined && (await holdsDocuments(book, undefined));
    const sheet_name = settings.sheet_name ?? (first ? undefined : "diffs");
    if ((await holdsDocuments(book, sheet_name)) === false) {
      throw badFile(
        `${file.place}: the sheet ${sheet_name} doesn't hold diff documents: its header isn't ${DOCUMENT_FIELDS.join(",")}. Choose another sheet_name.`,
      );
    }
    return tableFor(input, { ...settings, sheet_name }, SHAPE);
  }
  return {
    async check(signal) {
      await checkWritable(file);
      await usingExisting(file, signal, open);
    },
    write: (document, { signal }) =>
      replaceFile(file, {
        encoding: undefined,
        signal,
        async write(input, output) {
          const table = await open(input);
          const at = table.fields[0]?.at ?? 0;
          for await (const rows of gridRows(table.sheet)) {
            if (rows.some(({ values }) => values.get(at)?.text === document.uuid)) return false;
          }
          async function* rest() {
            yield rowsFor(document);
          }
          await rewrite({ ...table, take: () => undefined, rest, signal }, output);
          return true;
        },
      }),
  };
}
