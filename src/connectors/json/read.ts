import { quote } from "../../rows/errors.js";
import { isJsonObject, type JsonObject } from "../../rows/json.js";
import { utf8Chunks } from "../files/encoding.js";
import { badFile, type Input } from "../files/input.js";
import { eachRecord, type NumberedRows, splitRecords } from "../files/split.js";
import type { ReadOptions, TableRead } from "../types.js";
import { expectedOf } from "../untyped/names.js";
import { surveyRecords } from "../untyped/record-types.js";
import { columnOf } from "../untyped/rules.js";
import { jsonScanner } from "./boundaries.js";
import { DECODER_MODULE, parseRecord } from "./decoder.js";

export function namedAsLines(path: string): boolean {
  return /\.(?:jsonl|ndjson|ldjson)$/i.test(path);
}

export function jsonRecords(input: Input, encoding?: string, scanner = jsonScanner()): AsyncGenerator<NumberedRows> {
  return splitRecords(input.place, utf8Chunks(input, encoding), scanner.scan);
}

function refuseWrapper(place: string, only: JsonObject, options: ReadOptions): void {
  const names = Object.keys(only);
  const list = names.find((name) => Array.isArray(only[name]) && isJsonObject(only[name][0]));
  if (list === undefined || names.some((name) => expectedOf(name, options).key)) return;
  throw badFile(
    `${place} is one object, with its rows inside ${quote(list)}. Save that array as the whole file, or put the object in [ ] if it is one row.`,
  );
}

/** One pass finds the columns, since the last record may bring a new one. A second gives the records unparsed. */
export async function readJson(
  input: Input,
  { encoding, mayBeEmpty }: { encoding?: string; mayBeEmpty: boolean },
  options: ReadOptions,
): Promise<TableRead> {
  const survey = surveyRecords();
  const scanner = jsonScanner();
  let rowsExpected = 0;
  let latest: JsonObject = {};
  for await (const batch of jsonRecords(input, encoding, scanner)) {
    rowsExpected += batch.ends.length;
    eachRecord(input.place, batch, (text) => {
      latest = parseRecord(text);
      survey.add(latest);
    });
  }
  if (scanner.layout() === undefined && !mayBeEmpty) {
    throw badFile(`${input.place} is empty. Save it again, with [] if it has no rows.`);
  }
  if (rowsExpected === 1 && scanner.layout() === "lines" && !mayBeEmpty) refuseWrapper(input.place, latest, options);
  const rules = survey.rules(options);
  return {
    place: input.place,
    columns: rules.map(columnOf),
    rowsExpected,
    decoder: { module: DECODER_MODULE, settings: { rules } },
    batches: jsonRecords(input, encoding),
    close: input.close,
  };
}
