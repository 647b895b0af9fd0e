import type { Row } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import { familyOf } from "./cells.js";
import { readMoment } from "./moments.js";
import { type Expectations, expectedOf } from "./names.js";
import { readUnderEitherMark } from "./numbers.js";

const BRACKETED = /^[([].+[)\]]$/;
const UNITS = [
  "[kcmµμn]?(?:g|m[23²³]?|l|s|pa|wh?|hz|v)|lbs?|oz|ft|in|h|min|sec|pcs|ppm|bar|deg|°[cf]?|%|[$€£¥]|eur|usd|gbp|chf",
  "(?:kilo|centi|milli)?(?:gram|metre|meter|litre|liter|second)s?|(?:minute|hour|day|year|degree|euro|dollar)s|percent",
  "[a-zµμ€$1]{1,4}/[a-zµμ]{1,4}[23²³]?",
  "[ymd]{2,4}(?:[-./][ymd]{2,4}){2}",
];
const UNIT = new RegExp(`^(?:in )?(?:${UNITS.join("|")})$`, "i");
const PLACEHOLDER = /^[-–—#?.*([]*(?:n\/?a|null|none|nan|unknown|tbd|not set|blank|empty)?[)\]]?$/i;

const isValue = (cell: string) => (readUnderEitherMark(cell) ?? readMoment(cell, {})) !== undefined;
/** A capital alone is more often a size or a grade. */
const isUnit = (cell: string) =>
  !PLACEHOLDER.test(cell) && !/^[A-Z]$/.test(cell) && (UNIT.test(cell) || BRACKETED.test(cell));

/** Whether the first of the rows under a header describes the columns, with units or types, instead of being data. */
function startsWithUnits(names: readonly string[], [first = [], ...rest]: Row[], expectations: Expectations): boolean {
  if (first.some((cell) => cell && isValue(cell.trim()))) return false;
  const columns = names.map((name, at) => {
    const { declared, previous, key } = expectedOf(name, expectations);
    const known = (declared ?? previous)?.type;
    const below = rest.flatMap((row) => row[at]?.trim() || []);
    const holdsValues = known ? familyOf(known) !== undefined : below.filter(isValue).length * 2 > below.length;
    return { cell: first[at]?.trim() ?? "", key, holdsValues };
  });
  const labels = columns.filter(({ cell, holdsValues }) => holdsValues && cell !== "");
  if (columns.some(({ key, cell }) => key && !/[\p{L}\p{N}]/u.test(cell))) return labels.length > 0;
  // A code such as A1 is a row's key, and no unit.
  if (columns.some(({ key, cell, holdsValues }) => key && !holdsValues && /\d/.test(cell))) return false;
  // A row of data may say "absent" for each of its numbers, but hardly another word for each.
  const words = labels.filter(({ cell }) => !PLACEHOLDER.test(cell) && !/\d/.test(cell));
  if (words.some(({ key }) => !key) && labels.some(({ key }) => key)) return true;
  return new Set(words.map(({ cell }) => cell)).size > 1 || labels.some(({ cell }) => isUnit(cell));
}

/** `rows` are the first under the header. `place` is what goes before a row's number, as in `t.csv, line`. */
export function refuseUnits(
  place: string,
  setting: string,
  names: readonly string[],
  rows: readonly { number: number; cells: Row }[],
  expectations: Expectations,
): void {
  const [first] = rows;
  if (
    !first ||
    !startsWithUnits(
      names,
      rows.map(({ cells }) => cells),
      expectations,
    )
  )
    return;
  throw badFile(
    `${place} ${first.number}: this looks like a row of units, not of data. Set ${setting} to ${first.number + 1} to leave it out, or to ${first.number} to keep it.`,
  );
}
