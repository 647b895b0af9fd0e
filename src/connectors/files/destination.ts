import type { Row } from "../../rows/columns.js";
import { quote, RowtrailError } from "../../rows/errors.js";
import { describeKey } from "../../rows/keys.js";
import { passesRowLimit } from "../convert.js";
import type { Delivery, Destination, ReadOptions, TableRead, WriteShape } from "../types.js";
import type { Expectations } from "../untyped/names.js";
import { type Changes, withChanges } from "./changes.js";
import { utf8Blocks } from "./encoding.js";
import { type Input, usingExisting, withInput } from "./input.js";
import type { FileLocation } from "./location.js";
import type { Output } from "./output.js";
import { checkWritable, replaceFile } from "./replace.js";
import { ROW_LIMIT } from "./split.js";

/** What a file's format adds to make it a destination. It is never given a blank file. */
export interface FileFormat {
  encoding: string | undefined;
  read(input: Input, options: ReadOptions): Promise<TableRead>;
  readsAs: Destination["readsAs"];
  emptyAsNull?: boolean;
  check(input: Input, shape: WriteShape): Promise<void>;
  create(output: Output, shape: WriteShape, upserts: AsyncIterable<Row[]>): Promise<void>;
  /** Returns false if the file is right as it is. */
  merge(input: Input, output: Output, shape: WriteShape, changes: Changes): Promise<boolean>;
}

/** A file's values are read as the types that are written to it. */
export function expectationsOf({ columns, key }: WriteShape): Expectations {
  return { declared: new Map(), previous: columns, key };
}

export async function isBlank(input: Input, encoding: string | undefined): Promise<boolean> {
  for await (const block of utf8Blocks(input, encoding)) if (/\S/.test(block.toString())) return false;
  return true;
}

/** Refuses a row that couldn't be read back as it was given. `text` is the row as it is to be written. */
export function checkRow(place: string, output: Output, { columns, key }: WriteShape, row: Row, text: string): void {
  const tooLong = passesRowLimit(text);
  if (!tooLong && output.holds(text)) return;
  const keyCells = key.map((name) => row[columns.findIndex((column) => column.name === name)] ?? null);
  const column = columns.find(({ name }, index) => !output.holds(name + (row[index] ?? "")));
  const fault = tooLong
    ? `it passes ${ROW_LIMIT}. Leave out its largest values`
    : `the column ${quote(column?.name ?? "")} has a character that ${output.encoding} can't hold. Correct the value, or change connection.encoding`;
  throw new RowtrailError("BAD_VALUE", `${place}, the row with ${describeKey(key, keyCells)}: ${fault}.`);
}

export function fileDestination(file: FileLocation, format: FileFormat): Omit<Destination, "identity"> {
  const { encoding } = format;
  const filled = async (input: Input) => !(await isBlank(input, encoding));

  const deliver = (delivery: Delivery, changes: Changes) =>
    replaceFile(file, {
      encoding,
      signal: delivery.signal,
      confirm: () => delivery.confirm(),
      async write(existing, output) {
        if (!existing || !(await filled(existing))) {
          await format.create(output, delivery, changes.matcher().rest());
          return true;
        }
        const changed = await format.merge(existing, output, delivery, changes);
        if (!changed) await delivery.confirm();
        return changed;
      },
    });

  return {
    skipColumns: [],
    emptyAsNull: format.emptyAsNull,
    readsAs: format.readsAs,
    describe: async (signal) => ((await usingExisting(file, signal, filled)) ? { generated: [] } : null),
    read: (options) => withInput(file, options.signal, (input) => format.read(input, options)),
    async check(shape, signal) {
      await checkWritable(file);
      await usingExisting(file, signal, async (input) =>
        (await filled(input)) ? format.check(input, shape) : undefined,
      );
      return [];
    },
    deliver: (delivery) => withChanges(delivery, (changes) => deliver(delivery, changes)).then(() => null),
  };
}
