/** A number that a double would round, as its own digits. JSON.stringify writes them back unchanged. */
export interface ExactNumber {
  readonly rawJSON: string;
}

export type Json = null | boolean | number | string | ExactNumber | Json[] | JsonObject;
export type JsonObject = { [name: string]: Json };

declare global {
  interface JSON {
    rawJSON(text: string): ExactNumber;
    isRawJSON(value: unknown): value is ExactNumber;
  }
}

export const readsExactNumbers = "rawJSON" in JSON;

/** A reviver for JSON.parse. */
export function keepDigits(_name: string, value: unknown, context?: { source?: string }): unknown {
  const source = typeof value === "number" ? context?.source : undefined;
  return source === undefined || source === String(value) ? value : JSON.rawJSON(source);
}

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
}

/** Undefined if there is no row, or it has no such column. */
export function fieldOf(row: Json | undefined, column: string): Json | undefined {
  return isObject(row) && Object.hasOwn(row, column) ? row[column] : undefined;
}

export function textOf(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
