import type { ReadFacts } from "../types.js";
import type { Parts } from "./parts.js";
import type { Match } from "./pattern.js";

/** A date with its year first, and perhaps a time: 20260131, 2026/01/31, 2026-01-31T09.30.00. */
const STAMP =
  /(?<!\d)((?:19|20)\d\d)([-_./\\]?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])(?:[-_T .]?(\d\d)[-_:.]?(\d\d)(?:[-_:.]?(\d\d))?)?(?!\d)/g;
/** 2026-01, but not the year and hour of 31-01-2026_09. */
const MONTH = /(?<!\d|\d\d[-_.]\d\d[-_.])((?:19|20)\d\d)([-_./\\])(0[1-9]|1[0-2])(?![-_.]?\d)/g;

/** 2026-1-9 and year=2026/month=1/day=9 become 2026-01-09. */
function inUsualForm(name: string): string {
  return name
    .replace(/year=(\d{4})[/\\]month=(\d\d?)[/\\]day=/gi, "$1-$2-")
    .replace(
      /(?<!\d|\d[-_.]\d\d?[-_.])((?:19|20)\d\d)([-_./\\])(\d\d?)\2(\d\d?)(?!\d)/g,
      (_, year: string, mark: string, month: string, day: string) =>
        [year, month.padStart(2, "0"), day.padStart(2, "0")].join(mark),
    );
}

/** A date that the pattern spells out is in every name, and tells none apart. */
function stampIn(place: string, pattern: string): string | undefined {
  const [name, spelt] = [inUsualForm(place), inUsualForm(pattern)];
  return [...name.matchAll(STAMP), ...name.matchAll(MONTH)]
    .filter(([text]) => !spelt.includes(text))
    .map(([, year, , ...rest]) => `${year}${rest.join("")}`.padEnd(14, "0"))
    .sort()
    .at(-1);
}

/**
 * The newest of some files, which come in the order of their names. Dates in the names go before the times of the files,
 * since copying a folder, or saving last week's export again, changes those.
 */
export function newestOf(matches: Parts<Match>, pattern: string): { file: Match; position: ReadFacts["position"] } {
  const ranked = matches.map((file) => {
    const stamp = stampIn(file.place, pattern);
    const modified = String(file.stats.mtimeNs > 0n ? file.stats.mtimeNs : 0n).padStart(20, "0");
    return { file, stamp, modified, rank: (stamp ?? "") + modified };
  });
  const lastDated = ranked
    .filter(({ stamp }) => stamp)
    .reduce<(typeof ranked)[number] | undefined>(
      (best, next) => (best && best.rank > next.rank ? best : next),
      undefined,
    );
  // Only its time can place a file without a date.
  const { file, stamp, rank } = ranked
    .filter((each) => !each.stamp || each === lastDated)
    .reduce((best, next) => (best.modified > next.modified ? best : next));
  return { file, position: { lineage: `${stamp ? "named" : "modified"} ${pattern}`, order: String(BigInt(rank)) } };
}
