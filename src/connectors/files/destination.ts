import { quote, RowtrailError } from "../../base/index.js";
import { describeKey, type Row } from "../../rows/index.js";
import { passesRowLimit } from "../convert.js";
import type { Destination, ReadOptions, TableRead, Witness, Write, WriteShape } from "../types.js";
import type { Expectations } from "../untyped/names.js";
import { refuseSharedAddresses } from "./addresses.js";
import { type Changes, withChanges } from "./changes.js";
import { utf8Blocks } from "./encoding.js";
import { type Input, usingExisting, withInput } from "./input.js";
import type { FileLocation } from "./location.js";
import type { Output } from "./output.js";
import { expectedBefore } from "./renames.js";
import { checkWritable, type Replacement, replaceFile } from "./replace.js";
import { ROW_LIMIT } from "./split.js";
import { inspectFile } from "./witness.js";

/** How a format reads and writes a destination. Only `create` is ever given a blank file. */
export interface FileWriter {
  /** Whether the file has no table yet. Default: it is all white space. */
  isBlank?(input: Input): Promise<boolean>;
  /** As in `inspectFile`. */
  digest?(input: Input): Promise<string>;
  encodingOf?: Replacement["encodingOf"];
  read(input: Input, options: ReadOptions): Promise<TableRead>;
  check(input: Input, shape: WriteShape): Promise<void>;
  create(output: Output, shape: Write, upserts: AsyncIterable<Row[]>, blank: Input | undefined): Promise<void>;
  /** Returns false if the file is right as it is. */
  merge(input: Input, output: Output, shape: Write, changes: Changes): Promise<boolean>;
}

/** What a file's format adds to make it a destination. One that needs a library loads its writer on first use. */
export type FileFormat = Pick<Destination, "readsAs" | "emptyAsNull" | "uniqueColumns"> & {
  encoding: string | undefined;
} & (FileWriter | { load(): Promise<FileWriter> });

/** A file's values are read as the types that are written to it. */
export function expectationsOf(shape: WriteShape): Expectations {
  return expectedBefore({ declared: new Map(), previous: shape.columns, key: shape.key }, shape);
}

export async function isBlank(input: Input, encoding: string | undefined): Promise<boolean> {
  for await (const block of utf8Blocks(input, encoding)) if (/\S/.test(block.toString())) return false;
  return true;
}

/** `orders.csv, the row with id="7"`. */
export function placeOfRow(place: string, { columns, key }: WriteShape, row: Row): string {
  const keyCells = key.map((name) => row[columns.findIndex((column) => column.name === name)] ?? null);
  return `${place}, the row with ${describeKey(key, keyCells)}`;
}

/** Refuses a row that couldn't be read back as it was given. `text` is the row as it is to be written. */
export function checkRow(place: string, output: Output, shape: WriteShape, row: Row, text: string): void {
  const tooLong = passesRowLimit(text);
  if (!tooLong && output.holds(text)) return;
  const column = shape.columns.find(({ name }, index) => !output.holds(name + (row[index] ?? "")));
  const fault = tooLong
    ? `it passes ${ROW_LIMIT}. Leave out its largest values`
    : `the column ${quote(column?.name ?? "")} has a character that ${output.encoding} can't hold. Correct the value, or change connection.encoding`;
  throw new RowtrailError("BAD_VALUE", `${placeOfRow(place, shape, row)}: ${fault}.`);
}

export function fileDestination(file: FileLocation, format: FileFormat): Omit<Destination, "identity"> {
  const { encoding, emptyAsNull, readsAs, uniqueColumns } = format;
  const load = async () => ("load" in format ? format.load() : format);
  const filled = async (input: Input) => !(await ((await load()).isBlank?.(input) ?? isBlank(input, encoding)));
  const inspect = async (input: Input, earlier: Witness | null) => inspectFile(input, earlier, (await load()).digest);

  async function deliver(delivery: Write, changes: Changes): Promise<Witness | null> {
    const writer = await load();
    if (uniqueColumns) await refuseSharedAddresses(file.place, delivery, changes);
    let witness: Witness | null = null;
    await replaceFile(file, {
      encoding,
      encodingOf: writer.encodingOf,
      signal: delivery.signal,
      confirm: () => delivery.confirm(),
      async write(existing, output) {
        const merging = existing !== undefined && (await filled(existing));
        const asPlanned = delivery.witness
          ? existing !== undefined && !(await inspect(existing, delivery.witness)).difference
          : !merging;
        if (!merging) await writer.create(output, delivery, changes.matcher().rest(), existing);
        else if (!(await writer.merge(existing, output, delivery, changes))) {
          await delivery.confirm();
          witness = asPlanned ? delivery.witness : null;
          return false;
        }
        await output.flush();
        witness = asPlanned ? { ...output.witness(), ...(output.digest && { table: output.digest }) } : null;
        return true;
      },
    });
    return witness;
  }

  return {
    skipColumns: [],
    emptyAsNull,
    readsAs,
    uniqueColumns,
    describe: async (signal) => ((await usingExisting(file, signal, filled)) ? { generated: [] } : null),
    read: (options) => withInput(file, options.signal, async (input) => (await load()).read(input, options)),
    async check(shape, signal) {
      await checkWritable(file);
      await usingExisting(file, signal, async (input) =>
        (await filled(input)) ? (await load()).check(input, shape) : undefined,
      );
      return [];
    },
    inspect: (earlier, signal) => withInput(file, signal, (input) => inspect(input, earlier).finally(input.close)),
    async deliver(delivery) {
      const { first, lock, confirm, signal } = delivery;
      const send = (write: Write) => withChanges(write, (changes) => deliver(write, changes));
      if (first) await send({ ...first, lock, confirm, signal });
      return send(delivery);
    },
  };
}
