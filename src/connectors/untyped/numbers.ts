import { plainDecimal } from "../../rows/index.js";
import type { DecimalMark } from "./conventions.js";

function pattern(mark: string, otherMark: string): RegExp {
  const separator = `[${otherMark} \u00a0\u202f\u2009'’]`;
  const thousands = `[1-9]\\d{0,2}(${separator})\\d{3}(?:\\3\\d{3})*`;
  const lakhs = mark === "." ? "|[1-9]\\d?(?:,\\d\\d)+,\\d{3}" : "";
  return new RegExp(`^([-−])?(0|[1-9]\\d*|${thousands}${lakhs})?(?:[${mark}](\\d+))?([eE][+-]\\d{1,3})?$`);
}

const PATTERNS = { ".": pattern(".", ","), ",": pattern(",", ".") };
/** The only shape that is a number under both marks, and not the same one. */
const EITHER_WAY = /^[-−]?[1-9]\d{0,2}[.,]\d{3}$/;
const PLAIN = /^(?:0|-?[1-9]\d*|(?:-?[1-9]\d*|0)\.\d+)$/;

/** Full-width digits become ASCII, and an accountant's `(20.25)` or `20.25-` gets its minus in front. */
function usualForm(text: string): string {
  if (!/[)\-０-９]$/.test(text)) return text;
  const narrow = text.replace(/[０-９．，－]/g, (wide) => wide.normalize("NFKC"));
  return narrow.replace(/^\((.+)\)$|^(.+)-$/, "-$1$2");
}

/** A number as people write it, as a plain decimal. What may be a code isn't one: `007`, `1e5`, `12E-4`, `+4670`. */
export function readNumber(text: string, mark: DecimalMark): string | undefined {
  if (mark === "." && PLAIN.test(text)) return text;
  const match = PATTERNS[mark].exec(usualForm(text));
  if (!match) return undefined;
  const [, sign, whole = "", , fraction, exponent = ""] = match;
  if (exponent && (whole.length !== 1 || (whole === "0" && !fraction))) return undefined;
  return plainDecimal(`${sign ? "-" : ""}${whole.replace(/\D/g, "")}.${fraction ?? ""}${exponent}`);
}

export function readsEitherWay(text: string): boolean {
  return EITHER_WAY.test(usualForm(text));
}

export function readUnderEitherMark(text: string): string | undefined {
  return readNumber(text, ".") ?? readNumber(text, ",");
}
