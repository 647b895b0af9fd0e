import { within } from "../../base/index.js";
import { type JsonObject, parseJson, stringifyJson } from "../../rows/index.js";
import { convertedBatches, passesRowLimit } from "../convert.js";
import { badFile } from "../files/input.js";
import { ROW_LIMIT } from "../files/split.js";
import { type Spool, withSpool } from "../spool.js";
import type { ReadOptions, TableRead } from "../types.js";
import { type RecordSurvey, rowFromRecord, surveyRecords } from "./record-types.js";

export interface Records {
  place: string;
  records: AsyncIterable<JsonObject[]> | Iterable<JsonObject[]>;
}

const PIECE_CHARACTERS = 256 * 1024;

async function fill(spool: Spool, survey: RecordSurvey, source: Records, options: ReadOptions): Promise<number> {
  let count = 0;
  let piece = "";
  for await (const batch of source.records) {
    options.signal.throwIfAborted();
    options.onFetched?.(count + batch.length);
    for (const record of batch) {
      count++;
      try {
        survey.add(record);
        const line = stringifyJson(record);
        if (passesRowLimit(line)) throw badFile(`it passes ${ROW_LIMIT}. Leave out its largest values.`);
        piece += piece === "" ? line : `\n${line}`;
      } catch (error) {
        throw within(`${source.place}, row ${count}`, error);
      }
      if (piece.length < PIECE_CHARACTERS) continue;
      await spool.add(piece);
      piece = "";
    }
  }
  if (piece !== "") await spool.add(piece);
  return count;
}

/** Makes a table of records that can be read only once. They are all seen first, since any may bring a new column. */
export function readRecords(source: Records, options: ReadOptions): Promise<TableRead> {
  const [{ place }, { signal }] = [source, options];
  return withSpool(async (spool) => {
    const survey = surveyRecords();
    const rowsExpected = await fill(spool, survey, source, options);
    const { rules, columns } = survey.table(options);
    const lines = spool.replay((piece) => piece.split("\n"), signal);
    const toRows = (line: string) => [rowFromRecord(rules, parseJson(line) as JsonObject)];
    const batches = convertedBatches(lines, toRows, { place, signal });
    return { place, columns, rowsExpected, batches, close: spool.close };
  });
}
