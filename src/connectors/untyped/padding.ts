// Zeros at the end of a fraction mean nothing in a price, and something in a version. Only a program that saves a
// column again adds or drops them in all its cells alike.
import { decimalPlaces } from "../../rows/index.js";

export interface Padding {
  /** Takes a plain decimal. */
  add(plain: string): void;
  /** No one format writes these numbers, as one does `4` and `2.5`, or `4.0` and `2.25`, or `4.00` and `2.50`. */
  isUneven(): boolean;
  /** One format has given every number a fraction. */
  allPadded(): boolean;
  /** Most of the numbers are whole, and have a fraction all the same. */
  mostlyPadded(): boolean;
}

export function measurePadding(numbers: readonly string[] = []): Padding {
  let [fewest, mostPadded, balance] = [Number.POSITIVE_INFINITY, 0, 0];
  function add(plain: string): void {
    const places = decimalPlaces(plain);
    fewest = Math.min(fewest, places);
    if (plain.endsWith("0")) mostPadded = Math.max(mostPadded, places);
    balance += /\.0+$/.test(plain) ? 1 : -1;
  }
  numbers.forEach(add);
  return {
    add,
    isUneven: () => mostPadded > fewest,
    allPadded: () => mostPadded > 0 && mostPadded === fewest,
    mostlyPadded: () => balance > 0,
  };
}
