// Parsers of arguments. This file loads with every command, so it imports nothing heavy.
import { InvalidArgumentError } from "commander";

export interface CommonOptions {
  /** `-c FILE` */
  config?: string;
  json?: boolean;
}

const LARGEST_NUMBER = 2 ** 31 - 1;

export function wholeNumber(least: number, most = LARGEST_NUMBER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least}${most === LARGEST_NUMBER ? "" : ` to ${most}`}.`);
  };
}

/** A count, or `all`. */
export function limit(text: string): number {
  if (text === "all") return Number.POSITIVE_INFINITY;
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1, or "all".');
}

/** For an option that may be given several times. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** Any of the choices, in any case: separated by commas, or by repeating the option. */
export function someOf<Choice extends string>(choices: readonly Choice[]) {
  return (text: string, earlier: Choice[] = []): Choice[] => [
    ...earlier,
    ...text.split(",").map((word) => {
      const choice = choices.find((each) => each === word.trim().toUpperCase());
      if (choice) return choice;
      throw new InvalidArgumentError(`Choose from ${choices.join(", ").toLowerCase()}.`);
    }),
  ];
}
