import type { Row } from "../../rows/columns.js";
import { within } from "../../rows/errors.js";
import { type JsonObject, parseJson, stringifyJson } from "../../rows/json.js";
import { MAX_ROW_BYTES } from "../../rows/limits.js";
import { rowBatcher } from "../batches.js";
import { badFile } from "../files/input.js";
import { ROW_LIMIT } from "../files/split.js";
import type { ReadOptions, TableRead } from "../types.js";
import { type MemberRule, type RecordSurvey, rowFromRecord, surveyRecords } from "./record-types.js";
import { columnOf } from "./rules.js";
import { createSpool, type Spool } from "./spool.js";

export interface Records {
  place: string;
  records: AsyncIterable<JsonObject[]> | Iterable<JsonObject[]>;
}

const PIECE_CHARACTERS = 256 * 1024;

async function fill(spool: Spool, survey: RecordSurvey, source: Records, signal: AbortSignal): Promise<number> {
  let count = 0;
  let piece = "";
  for await (const batch of source.records) {
    signal.throwIfAborted();
    for (const record of batch) {
      count++;
      try {
        survey.add(record);
        const line = stringifyJson(record);
        if (line.length * 3 > MAX_ROW_BYTES && Buffer.byteLength(line) > MAX_ROW_BYTES) {
          throw badFile(`it passes ${ROW_LIMIT}. Leave out its largest values.`);
        }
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

async function* rowsOf(spool: Spool, rules: MemberRule[], place: string, signal: AbortSignal): AsyncGenerator<Row[]> {
  const batcher = rowBatcher();
  let count = 0;
  for await (const piece of spool.replay()) {
    signal.throwIfAborted();
    for (const line of piece.split("\n")) {
      let batch: Row[] | undefined;
      count++;
      try {
        batch = batcher.add(rowFromRecord(rules, parseJson(line) as JsonObject));
      } catch (error) {
        throw within(`${place}, row ${count}`, error);
      }
      if (batch) yield batch;
    }
  }
  const rest = batcher.rest();
  if (rest.length > 0) yield rest;
}

/** Makes a table of records that can be read only once. They are all seen first, since any may bring a new column. */
export async function readRecords(source: Records, options: ReadOptions): Promise<TableRead> {
  const spool = createSpool();
  try {
    const survey = surveyRecords();
    const rowsExpected = await fill(spool, survey, source, options.signal);
    const rules = survey.rules(options);
    const batches = rowsOf(spool, rules, source.place, options.signal);
    return { place: source.place, columns: rules.map(columnOf), rowsExpected, batches, close: spool.close };
  } catch (error) {
    await spool.close();
    throw error;
  }
}
