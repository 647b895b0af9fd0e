import { utf8Blocks } from "../files/encoding.js";
import { badFile, type Input } from "../files/input.js";
import { eachPart, mapParts, type Parts } from "../files/parts.js";
import { eachRecord, type NumberedRows, splitRecords } from "../files/split.js";
import type { ReadFacts, TableRead } from "../types.js";
import type { Expectations } from "../untyped/names.js";
import { type RecordSurvey, surveyRecords } from "../untyped/record-types.js";
import { jsonScanner } from "./boundaries.js";
import { DECODER_MODULE, parseRecord } from "./decoder.js";
import { type JsonSettings, namedAsLines } from "./settings.js";
import { findList, type List, onlyListed } from "./wrapper.js";

export interface JsonFile {
  input: Input;
  /** Where the rows are, in a file that is one object around them. */
  list: List | undefined;
  layout: "array" | "lines" | undefined;
  count: number;
  facts: ReadFacts;
  records(): AsyncGenerator<NumberedRows>;
}

/** Goes through the whole file to find the columns, since the last record may bring a new one. */
export async function surveyFile(
  input: Input,
  { encoding, items }: JsonSettings,
  expectations: Expectations,
  survey: RecordSurvey,
): Promise<JsonFile> {
  const { place } = input;
  const lines = namedAsLines(input.path);
  const text = () => utf8Blocks(input, encoding);
  const list = lines && items === undefined ? undefined : await findList(place, text(), items, expectations);
  const records = (scanner = jsonScanner()) =>
    splitRecords(place, list ? onlyListed(text(), list) : text(), scanner.scan);
  const scanner = jsonScanner();
  let count = 0;
  for await (const batch of records(scanner)) {
    count += batch.ends.length;
    eachRecord(place, batch, (record) => survey.add(parseRecord(record)));
  }
  const layout = scanner.layout();
  if (!lines && !layout) throw badFile(`${place} is empty. Save it again, with [] if it has no rows.`);
  return { input, list, layout, count, records, facts: layout === "array" ? {} : { endsLine: scanner.endsLine() } };
}

export async function readJson(
  inputs: Parts<Input>,
  settings: JsonSettings,
  expectations: Expectations,
): Promise<Parts<TableRead>> {
  const survey = surveyRecords();
  const files = await eachPart(inputs, (input) => surveyFile(input, settings, expectations, survey));
  const { rules, columns } = survey.table(expectations);
  return mapParts(files, ({ input, list, count, facts, records }) => ({
    place: input.place,
    columns: list ? columns.map((column) => ({ ...column, items: list.path })) : columns,
    rowsExpected: count,
    decoder: { module: DECODER_MODULE, settings: { rules } },
    batches: records(),
    facts: () => facts,
    close: input.close,
  }));
}
