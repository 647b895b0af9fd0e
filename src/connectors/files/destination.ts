import { quote, RowtrailError } from "../../base/index.js";
import { describeKey, type Row } from "../../rows/index.js";
import { passesRowLimit } from "../convert.js";
import type { Destination, ReadOptions, TableRead, Witness, Write, WriteShape } from "../types.js";
import type { Expectations } from "../untyped/names.js";
import { type Changes, withChanges } from "./changes.js";
import { utf8Blocks } from "./encoding.js";
import { type Input, usingExisting, withInput } from "./input.js";
import type { FileLocation } from "./location.js";
import type { Output } from "./output.js";
import { expectedBefore } from "./renames.js";
import { checkWritable, replaceFile } from "./replace.js";
import { ROW_LIMIT } from "./split.js";
import { inspectFile } from "./witness.js";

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
export function expectationsOf(shape: WriteShape): Expectations {
  return expectedBefore({ declared: new Map(), previous: shape.columns, key: shape.key }, shape);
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

  async function deliver(delivery: Write, changes: Changes): Promise<Witness | null> {
    let witness: Witness | null = null;
    await replaceFile(file, {
      encoding,
      signal: delivery.signal,
      confirm: () => delivery.confirm(),
      async write(existing, output) {
        const merging = existing !== undefined && (await filled(existing));
        const asPlanned = delivery.witness
          ? existing !== undefined && !(await inspectFile(existing, delivery.witness)).difference
          : !merging;
        if (!merging) await format.create(output, delivery, changes.matcher().rest());
        else if (!(await format.merge(existing, output, delivery, changes))) {
          await delivery.confirm();
          witness = asPlanned ? delivery.witness : null;
          return false;
        }
        await output.flush();
        witness = asPlanned ? output.witness() : null;
        return true;
      },
    });
    return witness;
  }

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
    inspect: (earlier, signal) => withInput(file, signal, (input) => inspectFile(input, earlier).finally(input.close)),
    async deliver(delivery) {
      const { first, lock, confirm, signal } = delivery;
      const send = (write: Write) => withChanges(write, (changes) => deliver(write, changes));
      if (first) await send({ ...first, lock, confirm, signal });
      return send(delivery);
    },
  };
}
