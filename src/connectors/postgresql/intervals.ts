// Postgres rounds an interval to its column's last field, and a fraction of a year to months, without a word.
import { decimalPlaces, plainDecimal, scaledDecimal } from "../../rows/index.js";

const SECOND = 1_000_000n;
const DAY = 86_400n * SECOND;

/** A unit's size in months, or else in microseconds. */
interface Unit {
  names: RegExp;
  size: bigint;
  inMonths?: boolean;
}

const UNITS: Unit[] = [
  { names: /^(us|microsec)/, size: 1n },
  { names: /^(ms|millisec)/, size: 1000n },
  { names: /^s/, size: SECOND },
  { names: /^(m$|min)/, size: 60n * SECOND },
  { names: /^h/, size: 3600n * SECOND },
  { names: /^d(ays?)?$/, size: DAY },
  { names: /^w/, size: 7n * DAY },
  { names: /^mon/, size: 1n, inMonths: true },
  { names: /^y/, size: 12n, inMonths: true },
  { names: /^dec/, size: 120n, inMonths: true },
  { names: /^c/, size: 1200n, inMonths: true },
  { names: /^mil/, size: 12_000n, inMonths: true },
];

const unitOf = (name: string) => UNITS.find(({ names }) => names.test(name));

/** The forms with dashes and colons, and ISO 8601's, as amounts with units. */
function inWords(text: string, field: string, native: string): string {
  const [, date, time = ""] = /^p([^t]*)(?:t(.*))?$/s.exec(text) ?? [];
  const spaced = date === undefined ? text : `${date.replaceAll("m", "mon ")} ${time}`;
  return spaced
    .replace(/(?<!\d)(\d+)-(\d+)(?:-(\d+))?/g, (_all, years, months, days = "0") => `${years}y ${months}mon ${days}d`)
    .replace(/(?<![\d.:])([\d.]+) +(?=[+-]?\d+:)/g, "$1d ")
    .replace(/(?<![\d.])([\d.]+):([\d.]+)(?::([\d.]+))?/g, (_all, a: string, b: string, seconds?: string) => {
      const isShort = seconds === undefined && (b.includes(".") || native.includes("minute to second"));
      return isShort ? `${a}min ${b}s` : `${a}h ${b}min ${seconds ?? 0}s`;
    })
    .replace(/(?<=[\d.])\s*(ago)?$/, field);
}

/** Whether a column of this type keeps all of an interval. What can't be read here is the server's to refuse. */
export function keepsInterval(native: string): (text: string) => boolean {
  const field = / (\w+)(?:\(\d\))?$/.exec(native)?.[1] ?? "second";
  const places = Number(/\((\d)\)/.exec(native)?.[1] ?? 6);
  const step = field === "second" ? { size: 10n ** BigInt(6 - places), inMonths: false } : unitOf(field);
  return (text) => {
    const terms = inWords(text.trim().toLowerCase(), field, native).matchAll(/(?<![\d.])([\d.]+)\s*([a-z]+)/g);
    return [...terms].every(([, digits = "", name = ""]) => {
      const [amount, unit] = [plainDecimal(digits), unitOf(name)];
      if (amount === undefined || !unit || !step) return true;
      const one = 10n ** BigInt(decimalPlaces(amount));
      const total = scaledDecimal(amount, decimalPlaces(amount)) * unit.size;
      if (step.inMonths) return unit.inMonths ? total % (step.size * one) === 0n : total === 0n;
      if (!unit.inMonths) return total % (step.size * one) === 0n;
      // A fraction of a month is kept, as days of a month of 30.
      return unit.size > 1n ? total % one === 0n : (total * 30n * DAY) % (step.size * one) === 0n;
    });
  };
}
