import { plainDecimal, shortestDecimal } from "../../rows/index.js";
import { serialTimestamp } from "../untyped/serials.js";
import type { Archive } from "./archive.js";

/** What a cell's format makes of its number. A number is the width that zeros in front fill, as in a postal code. */
export type Format = "plain" | "date" | "timestamp" | "time" | number;

/** A number that the workbook holds as one, so that no decimal mark is in doubt. */
export type Stored = { number: string };
export type SheetCell = string | Stored | null;

function builtIn(id: number): Format {
  if (id === 22) return "timestamp";
  if ((id >= 18 && id <= 21) || id === 32 || id === 33 || (id >= 45 && id <= 47)) return "time";
  return (id >= 14 && id <= 17) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58) ? "date" : "plain";
}

function custom(code: string): Format {
  if (/^0{2,30}$/.test(code)) return code.length;
  const tokens = code.replace(/"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general/gi, "");
  const clock = /[hs]|\[m/i.test(tokens);
  if (/[dy]/i.test(tokens)) return clock ? "timestamp" : "date";
  return clock ? "time" : /m/i.test(tokens) ? "date" : "plain";
}

/** The format of each cell style, by its number. */
export async function cellFormats(archive: Archive, part: string | undefined): Promise<Format[]> {
  const codes = new Map<string, string>();
  const formats: Format[] = [];
  let section = "";
  if (part === undefined) return formats;
  await archive.parse(part, {
    open(name, { numFmtId = "0", formatCode = "" }) {
      if (name === "numFmts" || name === "cellXfs") section = name;
      if (name === "numFmt" && section === "numFmts") codes.set(numFmtId, formatCode);
      if (name !== "xf" || section !== "cellXfs") return;
      const code = codes.get(numFmtId);
      formats.push(code === undefined ? builtIn(Number(numFmtId)) : custom(code));
    },
    close(name) {
      if (name === section) section = "";
    },
  });
  return formats;
}

export function asMoment(days: number, format: "date" | "timestamp" | "time", from1904: boolean): string | undefined {
  if (format === "time" && days >= 1 && days < 367) {
    const [, clock = ""] = serialTimestamp(days, true)?.split("T") ?? [];
    return Math.floor(Math.round(days * 86_400_000) / 3_600_000) + clock.slice(2);
  }
  const stamp = serialTimestamp(days, from1904);
  if (format === "time" && days < 1) return stamp?.slice(11);
  return format === "date" ? stamp?.replace("T00:00:00", "") : stamp;
}

/** Undefined if the text isn't a number. A duration of a day or more is given in hours: `36:00:00`. */
export function numberCell(text: string, format: Format, from1904: boolean): SheetCell | undefined {
  if (plainDecimal(text) === undefined) return undefined;
  const moment = typeof format === "string" && format !== "plain" && asMoment(Number(text), format, from1904);
  if (moment) return moment;
  // A spreadsheet shows, and saves as CSV, 15 digits. Those after them are the noise of binary arithmetic.
  const number = shortestDecimal(/^-?\d+$/.test(text) ? text : Number(text).toPrecision(15)) ?? text;
  const padded = typeof format === "number" && /^\d+$/.test(number) && number.length < format;
  return padded ? number.padStart(format, "0") : { number };
}
