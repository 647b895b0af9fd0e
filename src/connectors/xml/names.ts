// A column's name needn't be an XML name. SQL Server and .NET write `First Name` as `First_x0020_Name`, and so do we.

const START = String.raw`A-Za-z_\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u200c\u200d\u2070-\u218f\u2c00-\u2fef\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufffd\u{10000}-\u{effff}`;

/** A pattern for a name without a prefix. */
export const NAME = String.raw`[${START}][${START}\d.\xb7\u0300-\u036f\u203f\u2040-]*`;

/** Letters and digits that every edition of XML 1.0 has in names, since many parsers still follow the fourth. */
const UNSAFE =
  /^[\d.-]|^x(?=mlns$)|_(?=x[\da-fA-F]{4})|[^\w.\xc0-\xd6\xd8-\xf6\xf8-\u0131\u0134-\u013e\u0141-\u0148\u014a-\u017e\u0391-\u03a1\u03a3-\u03ce\u0401-\u040c\u040e-\u044f\u0451-\u045c\u3041-\u3094\u30a1-\u30fa\u4e00-\u9fa5\uac00-\ud7a3-]/g;

export const escapeUnit = (unit: string) => `_x${unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}_`;

/** `holds` tells what the file's encoding has. */
export function escapeName(name: string, holds: (text: string) => boolean): string {
  return name.replace(UNSAFE, escapeUnit).replace(/[^\w.-]/g, (unit) => (holds(unit) ? unit : escapeUnit(unit)));
}

/** A workbook writes its text in the same way. */
export function unescapeUnits(text: string): string {
  if (!text.includes("_x")) return text;
  return text.replace(/_x([\da-fA-F]{4})_/g, (_, code: string) => String.fromCharCode(Number.parseInt(code, 16)));
}
