import { decimalPlaces, scaledDecimal } from "../rows/index.js";
import type { Threshold } from "./policy.js";

const abs = (value: bigint) => (value < 0n ? -value : value);

/** Whether going from one plain decimal to another is a move of more than an amount, or a share of the first. */
export function movesMoreThan(from: string, to: string, { value, percent }: Threshold): boolean {
  const places = Math.max(decimalPlaces(from), decimalPlaces(to), decimalPlaces(value));
  const scaled = (plain: string) => scaledDecimal(plain, places);
  const move = abs(scaled(to) - scaled(from));
  return percent ? move * scaled("100") > abs(scaled(from)) * scaled(value) : move > scaled(value);
}

/** Whether a count is more than a number, or a share of a total. */
export function countsMoreThan(count: number, total: number, threshold: Threshold): boolean {
  return movesMoreThan(String(total), String(total + count), threshold);
}

export function describeThreshold({ value, percent }: Threshold): string {
  return percent ? `${value}%` : value;
}
