import {
  cellFromJson,
  columnOf,
  commonType,
  parsedBatches,
  type ReadOptions,
  type Spool,
  type TableRead,
  type TypeRule,
  typeOfJson,
  withSpool,
} from "../../connectors/index.js";
import { type ColumnType, cellToJson, type Row } from "../../rows/index.js";

/** A column of JSON values, and the type that they have shown so far. */
interface Unsettled {
  index: number;
  name: string;
  type: ColumnType | undefined;
}

/** Reads everything into the spool, widening each column's type to hold its values. Gives the number of rows. */
async function survey(read: TableRead, columns: readonly Unsettled[], spool: Spool): Promise<number> {
  let count = 0;
  for await (const batch of parsedBatches(read)) {
    for (const column of columns) {
      for (const row of batch) {
        column.type = commonType(column.type, typeOfJson(cellToJson("json", row[column.index] ?? null)));
      }
    }
    count += batch.length;
    await spool.add(JSON.stringify(batch));
  }
  return count;
}

async function* settled(batches: AsyncIterable<Row[]>, rules: ReadonlyMap<number, TypeRule>): AsyncGenerator<Row[]> {
  for await (const batch of batches) {
    yield batch.map((row) =>
      row.map((cell, index) => {
        const rule = rules.get(index);
        return rule ? cellFromJson(rule, cellToJson("json", cell)) : cell;
      }),
    );
  }
}

/**
 * Gives types to the columns that transformers took out of JSON, as a JSON source would: the last snapshot's type if
 * there is one, and otherwise the type of all the values, for which the whole table is read first.
 */
export function settleTypes(read: TableRead, names: ReadonlySet<string>, options: ReadOptions): Promise<TableRead> {
  const columns = read.columns.flatMap(({ name }, index): Unsettled[] =>
    names.has(name) ? [{ index, name, type: options.previous.find((column) => column.name === name)?.type }] : [],
  );
  const unknown = columns.filter(({ type }) => type === undefined);
  return withSpool(async (spool) => {
    const rowsExpected = unknown.length > 0 ? await survey(read, unknown, spool) : read.rowsExpected;
    const rules = new Map<number, TypeRule>(
      columns.map(({ index, name, type = "text" }) => [index, { name, type, basis: "inferred" }]),
    );
    return {
      ...read,
      columns: read.columns.map((column, index) => {
        const rule = rules.get(index);
        return rule ? columnOf(rule) : column;
      }),
      rowsExpected,
      batches: settled(
        unknown.length > 0 ? spool.replay<Row[]>(JSON.parse, options.signal) : parsedBatches(read),
        rules,
      ),
      async close() {
        await spool.close();
        await read.close();
      },
    };
  });
}
