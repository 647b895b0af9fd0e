import { stringifyJson } from "../../rows/index.js";
import { type DiffFormat, DOCUMENT_LIMIT } from "../files/diffs.js";
import { utf8Blocks } from "../files/encoding.js";
import { badFile, type Input } from "../files/input.js";
import { eachRecord, splitRecords } from "../files/split.js";
import { jsonScanner } from "./boundaries.js";
import { parseRecord } from "./decoder.js";
import type { JsonSettings } from "./settings.js";

export function jsonDiffFormat({ encoding }: JsonSettings): DiffFormat {
  const records = (input: Input, scanner = jsonScanner()) =>
    splitRecords(input.place, utf8Blocks(input, encoding), scanner.scan, DOCUMENT_LIMIT);

  async function refuseOtherContent(input: Input): Promise<void> {
    const scanner = jsonScanner();
    const { value: batch } = await records(input, scanner).next();
    let fitting = false;
    if (batch && scanner.layout() === "lines") {
      eachRecord(input.place, { ...batch, lines: batch.lines.subarray(0, 1) }, (text) => {
        fitting = text.includes('"uuid"') && text.includes('"stats"');
      });
    }
    if (!fitting) throw badFile(`${input.place} doesn't hold a diff document on each line. Choose another file.`);
  }

  return {
    encoding,
    async layout(input) {
      if (input) await refuseOtherContent(input);
      return { heading: "", lineEnd: "\n", record: (document) => stringifyJson(document) };
    },
    async contains(input, uuid) {
      let found = false;
      for await (const batch of records(input)) {
        eachRecord(input.place, batch, (text) => {
          found ||= text.includes(uuid) && parseRecord(text).uuid === uuid;
        });
      }
      return found;
    },
  };
}
