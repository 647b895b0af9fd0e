import { badFile, type Input } from "../files/input.js";
import { alignColumns, eachPart, mapParts, type Parts } from "../files/parts.js";
import { eachRecord } from "../files/split.js";
import type { TableRead } from "../types.js";
import { type Expectations, expectedOf, knownNames, type LineBreaks, type NotedColumn } from "../untyped/names.js";
import { columnOf } from "../untyped/rules.js";
import { type Survey, surveyColumns } from "../untyped/survey.js";
import { tolerantSplitter } from "./cells.js";
import { type CsvDecoding, DECODER_MODULE, recordSplitter } from "./decoder.js";
import { breakRule, lineBreaksOf, notingBreaks } from "./line-breaks.js";
import type { CsvSettings } from "./settings.js";
import { type CsvFile, openCsvFile, type Role, scannerFor } from "./table.js";

export interface CsvTable extends CsvFile {
  columns: NotedColumn[];
  decoding: CsvDecoding;
  /** For each cell, the note that this read may complete. */
  lineBreaks: (LineBreaks | undefined)[];
  rowsExpected: number;
}

/** What is learned of the columns of all parts. */
interface Findings {
  names: string[];
  survey: Survey;
  /** For each, whether it has a name or a value. */
  used: boolean[];
  isEnough(): boolean;
}

/** Reads until it has seen enough, and gives how many rows the file seems to have. */
async function surveyFile(file: CsvFile, { names, survey, used, isEnough }: Findings): Promise<number> {
  const { input, layout, shape } = file;
  const positions = file.names.map((name) => names.indexOf(name));
  const split = recordSplitter(shape);
  let [rows, bytes] = [0, 0];
  for await (const batch of file.records()) {
    eachRecord(input.place, batch, (raw) => {
      const cells = split(raw);
      for (let index = 0; index < cells.length; index++) {
        const text = cells[index];
        const at = positions[index];
        if (!text || at === undefined) continue;
        used[at] = true;
        survey.add(at, text);
      }
    });
    rows += batch.ends.length;
    bytes += batch.bytes.length + batch.ends.length * layout.lineEnd.length;
    if (isEnough()) return bytes * 2 > input.size ? rows : Math.round((rows * input.size) / bytes);
  }
  return rows;
}

/**
 * Reads as much of a table's files as it takes to know how to decode them: everything when a type has to be inferred,
 * and usually only their tops when the types are known.
 */
export async function surveyFiles(
  files: Parts<CsvFile>,
  settings: CsvSettings,
  expectations: Expectations,
  role: Role,
): Promise<Parts<CsvTable>> {
  const { parts, names } = alignColumns(files);
  const [first] = parts;
  const lenient = role === "destination";
  // Parts that differ in their delimiter have no dialect in common.
  const delimiter = parts.every(({ shape }) => shape.delimiter === first.shape.delimiter)
    ? first.shape.delimiter
    : undefined;
  const decimal = settings.decimal ?? (lenient && delimiter === "," ? "." : undefined);
  const place = parts.length === 1 ? first.place : settings.path;
  const survey = surveyColumns(names, expectations, { ...settings, place, decimal, delimiter, lenient });
  const known = knownNames(expectations);
  const used = names.map((name) => known.includes(name) || Boolean(first.header[first.names.indexOf(name)]?.trim()));
  const isEnough = () => survey.settled(expectations.previous.length > 0 ? used : undefined);
  const counts = await eachPart(parts, (file) => surveyFile(file, { names, survey, used, isEnough }));

  const fields = survey.rules().map((rule, at) => {
    if (!used[at]) return undefined;
    const { previous } = expectedOf(rule.name, expectations);
    const lineBreaks = lenient ? undefined : lineBreaksOf(rule, previous, first.layout.lineEnd);
    return { rule, lineBreaks, column: { ...columnOf(rule), ...(lineBreaks && { lineBreaks }) } };
  });
  return mapParts(parts, (file, part) => {
    const { layout, shape, plain } = file;
    const { lineEnd } = layout;
    const own = file.names.slice(0, shape.width).map((name) => fields[names.indexOf(name)]);
    const decoding = {
      ...shape,
      rules: own.map((field) => field?.rule ?? null),
      lineEnd,
      breaks: own.map((field) => (lenient ? "kept" : breakRule(field?.lineBreaks, first.layout.lineEnd))),
      // An export of one column has no other cell to show by its quotes that several lines are one row.
      mayNotQuote: !lenient && settings.quote === undefined && !(plain && shape.width === 1),
    };
    return {
      ...file,
      decoding,
      columns: own.flatMap((field) => field?.column ?? []),
      lineBreaks: own.map((field) => field?.lineBreaks),
      rowsExpected: counts[part] ?? 0,
    };
  });
}

function tableRead({ input, columns, shape, decoding, lineBreaks, rowsExpected, records }: CsvTable): TableRead {
  const scanner = scannerFor(shape);
  return {
    place: input.place,
    columns,
    rowsExpected,
    decoder: { module: DECODER_MODULE, settings: decoding },
    batches: notingBreaks(records(scanner), lineBreaks, tolerantSplitter(shape)),
    facts: () => ({ endsLine: scanner.endsLine() }),
    close: input.close,
  };
}

/** A read of each file, with types that are decided over all of them. */
export async function readCsv(
  inputs: Parts<Input>,
  settings: CsvSettings,
  expectations: Expectations,
  role: Role = "source",
): Promise<Parts<TableRead>> {
  const files = await eachPart(inputs, async (input) => {
    const file = await openCsvFile(input, settings, expectations, role);
    if (!file) throw badFile(`${input.place} is empty. Save it again, with its header even if it has no rows.`);
    return file;
  });
  return mapParts(await surveyFiles(files, settings, expectations, role), tableRead);
}
