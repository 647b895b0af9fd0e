import { capacityOf } from "../database/capacity.js";
import type { SqlColumn } from "../database/relations.js";

export interface Sizes {
  /** Characters of text, or bytes. */
  length?: number | "max";
  precision?: number;
  /** Digits after the point, of a number or of a second. */
  scale?: number;
}

/** A type's name with the sizes that it takes. */
export function nativeType(name: string, { length, precision, scale }: Sizes): string {
  if (/^n?(var)?char$|^(var)?binary$/.test(name)) return `${name}(${length})`;
  if (name === "decimal" || name === "numeric") return `${name}(${precision},${scale})`;
  return ["time", "datetime2", "datetimeoffset"].includes(name) ? `${name}(${scale})` : name;
}

export function sqlColumn(name: string, type: string, collation: string | null | undefined): SqlColumn {
  const native = type === "timestamp" ? "rowversion" : type;
  const capacity = capacityOf("sqlserver", native);
  const text = capacity.type === "text" && !capacity.opaque;
  // Every collation ignores trailing spaces, and comparing bytes ignores trailing zeros.
  const loose = text || native.startsWith("varbinary");
  return { name, native, capacity, collation: (text && collation) || undefined, loose };
}
