import { quote } from "../../rows/errors.js";
import { isJsonObject, type JsonObject } from "../../rows/json.js";
import { utf8Blocks } from "../files/encoding.js";
import { badFile, type Input } from "../files/input.js";
import { eachRecord, type NumberedRows, splitRecords } from "../files/split.js";
import type { ReadFacts, TableRead } from "../types.js";
import { type Expectations, expectedOf } from "../untyped/names.js";
import { surveyRecords } from "../untyped/record-types.js";
import { jsonScanner } from "./boundaries.js";
import { DECODER_MODULE, parseRecord } from "./decoder.js";
import { type JsonSettings, namedAsLines } from "./settings.js";

export function jsonRecords(input: Input, encoding?: string, scanner = jsonScanner()): AsyncGenerator<NumberedRows> {
  return splitRecords(input.place, utf8Blocks(input, encoding), scanner.scan);
}

function refuseWrapper(place: string, only: JsonObject, expectations: Expectations): void {
  const names = Object.keys(only);
  const list = names.find((name) => Array.isArray(only[name]) && isJsonObject(only[name][0]));
  if (list === undefined || names.some((name) => expectedOf(name, expectations).key)) return;
  throw badFile(
    `${place} is one object, with its rows inside ${quote(list)}. Save that array as the whole file, or put the object in [ ] if it is one row.`,
  );
}

/** Goes through the whole file to find the columns, since the last record may bring a new one. */
export async function surveyJson(input: Input, { path, encoding }: JsonSettings, expectations: Expectations) {
  const survey = surveyRecords();
  const scanner = jsonScanner();
  let count = 0;
  let latest: JsonObject = {};
  for await (const batch of jsonRecords(input, encoding, scanner)) {
    count += batch.ends.length;
    eachRecord(input.place, batch, (text) => {
      latest = parseRecord(text);
      survey.add(latest);
    });
  }
  const layout = scanner.layout();
  if (!namedAsLines(path)) {
    if (layout === undefined) throw badFile(`${input.place} is empty. Save it again, with [] if it has no rows.`);
    if (count === 1 && layout === "lines") refuseWrapper(input.place, latest, expectations);
  }
  const facts: ReadFacts = layout === "array" ? {} : { endsLine: scanner.endsLine() };
  return { ...survey.table(expectations), count, layout, facts };
}

export async function readJson(input: Input, settings: JsonSettings, expectations: Expectations): Promise<TableRead> {
  const { rules, columns, count, facts } = await surveyJson(input, settings, expectations);
  return {
    place: input.place,
    columns,
    rowsExpected: count,
    decoder: { module: DECODER_MODULE, settings: { rules } },
    batches: jsonRecords(input, settings.encoding),
    facts: () => facts,
    close: input.close,
  };
}
