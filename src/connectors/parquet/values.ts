import { isUtf8 } from "node:buffer";
import type { ConvertedType, LogicalType, SchemaElement } from "hyparquet";
import { parseFloat16 } from "hyparquet/src/convert.js";
import { type ColumnType, plainDecimal, shortestSingle } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import { dateCell, int96Nanoseconds, intervalCell, timeCell, timestampCells } from "./times.js";

// The library's own conversions round decimals to floats and times to milliseconds, so it gives us values as stored.

export type Stored = boolean | number | bigint | Uint8Array;

export interface ValueKind {
  /** Undefined for a column that its writer says has only NULLs. */
  type: ColumnType | undefined;
  cell(value: Stored): string;
}

/** What the annotations of older writers mean. */
const OLDER: Partial<Record<ConvertedType, LogicalType>> = {
  UTF8: { type: "STRING" },
  ENUM: { type: "ENUM" },
  JSON: { type: "JSON" },
  DATE: { type: "DATE" },
  INTERVAL: { type: "INTERVAL" },
  TIME_MILLIS: { type: "TIME", unit: "MILLIS", isAdjustedToUTC: true },
  TIME_MICROS: { type: "TIME", unit: "MICROS", isAdjustedToUTC: true },
  TIMESTAMP_MILLIS: { type: "TIMESTAMP", unit: "MILLIS", isAdjustedToUTC: true },
  TIMESTAMP_MICROS: { type: "TIMESTAMP", unit: "MICROS", isAdjustedToUTC: true },
  UINT_32: { type: "INTEGER", bitWidth: 32, isSigned: false },
  UINT_64: { type: "INTEGER", bitWidth: 64, isSigned: false },
};

function meaningOf({ logical_type, converted_type, scale = 0, precision = 0 }: SchemaElement): LogicalType | undefined {
  if (logical_type?.type) return logical_type;
  return converted_type === "DECIMAL" ? { type: "DECIMAL", scale, precision } : converted_type && OLDER[converted_type];
}

function bytesIn(value: Stored): Buffer {
  if (typeof value !== "object") throw new Error("a value isn't of its column's type");
  return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
}

function wholeNumber(value: Stored): bigint {
  if (typeof value !== "object") return BigInt(value);
  return BigInt.asIntN(value.length * 8, BigInt(`0x0${bytesIn(value).toString("hex")}`));
}

function textCell(value: Stored): string {
  const bytes = bytesIn(value);
  const text = bytes.toString();
  if (!text.includes("\ufffd") || isUtf8(bytes)) return text;
  throw badFile("a value isn't valid UTF-8. Export the column again, as UTF-8 text or as binary.");
}

function decimalCell(value: Stored, scale: number): string {
  const cell = plainDecimal(`${wholeNumber(value)}e${-scale}`);
  if (cell === undefined) throw new Error("a decimal's scale is out of range");
  return cell;
}

const uuidCell = (value: Stored) =>
  bytesIn(value)
    .toString("hex")
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");

function annotatedKind(meaning: LogicalType): ValueKind | undefined {
  switch (meaning.type) {
    case "STRING":
    case "ENUM":
      return { type: "text", cell: textCell };
    case "JSON":
      return { type: "json", cell: textCell };
    case "UUID":
      return { type: "uuid", cell: uuidCell };
    case "NULL":
      return { type: undefined, cell: String };
    case "INTEGER":
      if (meaning.isSigned) return undefined;
      return { type: "integer", cell: (value) => String(BigInt.asUintN(meaning.bitWidth, wholeNumber(value))) };
    case "DECIMAL":
      return { type: "decimal", cell: (value) => decimalCell(value, meaning.scale) };
    case "FLOAT16":
      return { type: "float", cell: (value) => String(parseFloat16(bytesIn(value))) };
    case "DATE":
      return { type: "date", cell: (value) => dateCell(Number(value)) };
    case "TIME":
      return { type: "time", cell: (value) => timeCell(Number(value), meaning.unit) };
    case "TIMESTAMP": {
      const cell = timestampCells(meaning.unit, meaning.isAdjustedToUTC);
      return { type: meaning.isAdjustedToUTC ? "timestamptz" : "timestamp", cell: (value) => cell(wholeNumber(value)) };
    }
    case "INTERVAL":
      return { type: "text", cell: (value) => intervalCell(bytesIn(value)) };
    default:
      return undefined;
  }
}

/** `asText` is for bare bytes, which is how Impala and old Hive write strings. */
export function kindOf(element: SchemaElement, asText: boolean): ValueKind {
  const meaning = meaningOf(element);
  const annotated = meaning && annotatedKind(meaning);
  if (annotated) return annotated;
  switch (element.type) {
    case "BOOLEAN":
      return { type: "boolean", cell: String };
    case "INT32":
    case "INT64":
      return { type: "integer", cell: String };
    case "FLOAT":
      return { type: "float", cell: (value) => String(shortestSingle(Number(value))) };
    case "DOUBLE":
      return { type: "float", cell: String };
    case "INT96": {
      const cell = timestampCells("NANOS", false);
      return { type: "timestamp", cell: (value) => cell(int96Nanoseconds(bytesIn(value))) };
    }
    default:
      if (asText) return { type: "text", cell: textCell };
      return { type: "binary", cell: (value) => bytesIn(value).toString("base64") };
  }
}
