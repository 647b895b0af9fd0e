import {
  convertedBatches,
  type DecoderSpec,
  type Located,
  parsedBatches,
  type ReadOptions,
  type TableRead,
} from "../../connectors/index.js";
import type { Row } from "../../rows/index.js";
import { compileTransform, type TracedColumn, type TransformerStep } from "../../transformers/index.js";
import { type Conversion, declaredRowConverter, declareTypes } from "./declared-types.js";
import { settleTypes } from "./settled-types.js";

function reshaped(
  read: TableRead & Located,
  shape: (row: Row) => Row[],
  signal: AbortSignal,
): Pick<TableRead & Located, "batches" | "numberOf" | "partOf"> {
  const { place, numberOf, partOf } = read;
  if (!numberOf) return { batches: convertedBatches(parsedBatches(read), shape, { place, signal }) };
  // A row may become none or several, so each result remembers where it came from.
  const origins: number[] = [];
  function traced(row: Row, position: number): Row[] {
    const rows = shape(row);
    for (const _ of rows) origins.push(position);
    return rows;
  }
  return {
    batches: convertedBatches(parsedBatches(read), traced, { place, signal, numberOf, partOf }),
    numberOf: (position) => numberOf(origins[position - 1] ?? 0),
    partOf: (position) => partOf?.(origins[position - 1] ?? 0),
  };
}

function convertingDecoder({ module, settings }: DecoderSpec, conversions: Conversion[]): DecoderSpec {
  const url = new URL("./declared-decoder.js", import.meta.url);

  return { module: url.href, settings: { inner: { module, settings }, conversions } };
}

function declaredOnly(read: TableRead, options: ReadOptions): TableRead {
  const { columns, conversions } = declareTypes(read.columns, options.declared);
  if (conversions.length === 0 && columns.every((column, index) => column === read.columns[index])) return read;
  const declared = { ...read, columns, close: () => read.close() };
  if (conversions.length === 0) return declared;
  if (read.decoder) return { ...declared, decoder: convertingDecoder(read.decoder, conversions) };
  const convert = declaredRowConverter(conversions);
  return { ...declared, ...reshaped(read, (row) => [convert(row)], options.signal) };
}

function survivingKey(key: readonly string[] | undefined, traced: readonly TracedColumn[]): string[] | undefined {
  const names = key?.flatMap((name) => traced.find(({ origin, intact }) => intact && origin === name)?.name ?? []);
  return names?.length === key?.length ? names : undefined;
}

/** Told how many rows the transformers make of each. */
type Gave = (rows: number) => void;

async function transformed(
  read: TableRead,
  steps: readonly TransformerStep[],
  options: ReadOptions,
  gave?: Gave,
): Promise<TableRead> {
  const transform = await compileTransform(steps, read.columns);
  const { columns, conversions } = declareTypes(transform.columns, options.declared);
  const convert = declaredRowConverter(conversions);
  function apply(row: Row): Row[] {
    const rows = transform.apply([row]).map(convert);
    gave?.(rows.length);
    return rows;
  }
  const shaped: TableRead = {
    place: read.place,
    columns,
    primaryKey: survivingKey(read.primaryKey, transform.traced),
    rowsExpected: read.rowsExpected,
    ...reshaped(read, apply, options.signal),
    close: () => read.close(),
  };
  const unsettled = transform.traced.filter(({ name, unsettled }) => unsettled && !options.declared.has(name));
  return unsettled.length === 0 ? shaped : settleTypes(shaped, new Set(unsettled.map(({ name }) => name)), options);
}

/**
 * A read after its transformers and then its declared types. Without transformers, raw batches stay raw.
 * Closing the result closes `read`, and so does a failure here.
 */
export async function shapeRead(
  read: TableRead,
  steps: readonly TransformerStep[],
  options: ReadOptions,
  gave?: Gave,
): Promise<TableRead> {
  if (read.columns.length === 0) return read;
  try {
    return steps.length === 0 ? declaredOnly(read, options) : await transformed(read, steps, options, gave);
  } catch (error) {
    await read.close();
    throw error;
  }
}
