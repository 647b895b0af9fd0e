import { type DiffFormat, DOCUMENT_FIELDS, DOCUMENT_LIMIT, fieldText } from "../files/diffs.js";
import { utf8Blocks } from "../files/encoding.js";
import { badFile, type Input } from "../files/input.js";
import { eachRecord, splitRecords } from "../files/split.js";
import { foldName } from "../untyped/names.js";
import { csvScanner } from "./boundaries.js";
import { cellSplitter, plainDialect } from "./cells.js";
import { recordSplitter } from "./decoder.js";
import { quotingOf } from "./quoting.js";
import type { CsvSettings } from "./settings.js";
import { recordWriter } from "./write.js";

async function headerOf(input: Input, settings: CsvSettings) {
  const { value: head } = await utf8Blocks(input, settings.encoding).next();
  const [, line = "", lineEnd = "\n"] = /^([^\r\n]*)(\r\n?|\n)?/.exec(head?.toString("utf8", 0, 1024) ?? "") ?? [];
  const delimiter = settings.delimiter ?? /[,;\t|]/.exec(line)?.[0] ?? ",";
  const names = cellSplitter(plainDialect(delimiter))(line.replace(/["']/g, "")).map((name) => foldName(name ?? ""));
  const fields = names.flatMap((name) => DOCUMENT_FIELDS.filter((field) => field === name));
  if (names.length === DOCUMENT_FIELDS.length && new Set(fields).size === DOCUMENT_FIELDS.length)
    return { delimiter, lineEnd, fields };
  throw badFile(
    `${input.place} doesn't hold diff documents: its header isn't ${DOCUMENT_FIELDS.join(",")}. Choose another file.`,
  );
}

export function csvDiffFormat(settings: CsvSettings): DiffFormat {
  const quoting = quotingOf(settings);
  const fresh = { delimiter: settings.delimiter ?? ",", lineEnd: "\n", fields: [...DOCUMENT_FIELDS] };
  return {
    encoding: settings.encoding,
    async layout(input) {
      const { delimiter, lineEnd, fields } = input ? await headerOf(input, settings) : fresh;
      const heading = fields.join(delimiter) + lineEnd;
      const record = recordWriter(delimiter, quoting);
      return { heading, lineEnd, record: (document) => record(fields.map((field) => fieldText(document, field))) };
    },
    async contains(input, uuid) {
      const { delimiter, fields } = await headerOf(input, settings);
      const split = recordSplitter({ ...plainDialect(delimiter, quoting), width: fields.length, header: [] });
      const blocks = utf8Blocks(input, settings.encoding);
      const { scan } = csvScanner(delimiter, false, quoting);
      let found = false;
      for await (const batch of splitRecords(input.place, blocks, scan, DOCUMENT_LIMIT)) {
        eachRecord(input.place, batch, (raw) => {
          if (split(raw)[fields.indexOf("uuid")] === uuid) found = true;
        });
      }
      return found;
    },
  };
}
