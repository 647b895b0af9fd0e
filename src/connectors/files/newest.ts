import type { ReadFacts } from "../types.js";
import type { Match } from "./pattern.js";

/** A date with its year first, and perhaps a time: 20260131, 2026/01/31, 2026-01-31T09.30.00. */
const STAMP =
  /(?<!\d)((?:19|20)\d\d)([-_./\\]?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])(?:[-_T .]?(\d\d)[-_:.]?(\d\d)(?:[-_:.]?(\d\d))?)?(?!\d)/g;

function stampIn(place: string): string | undefined {
  const stamps = [...place.matchAll(STAMP)].map(([, year, , ...rest]) => `${year}${rest.join("")}`.padEnd(14, "0"));
  return stamps.sort().at(-1);
}

/**
 * The newest of some files, which come in the order of their names. Dates in the names go before the times of the files,
 * since copying a folder, or saving last week's export again, changes those.
 */
export function newestOf(matches: Match[], pattern: string): { file: Match; position: ReadFacts["position"] } {
  const dated = matches.every(({ place }) => stampIn(place));
  const ranked = matches.map((file) => {
    const modified = String(file.stats.mtimeNs > 0n ? file.stats.mtimeNs : 0n).padStart(20, "0");
    return { file, rank: (dated ? stampIn(file.place) : "") + modified };
  });
  const { file, rank } = ranked.reduce((best, next) => (next.rank >= best.rank ? next : best));
  return { file, position: { lineage: `${dated ? "named" : "modified"} ${pattern}`, order: String(BigInt(rank)) } };
}
