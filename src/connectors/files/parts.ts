import { isDeepStrictEqual } from "node:util";
import { quote } from "../../base/index.js";
import { namesOf, type Row, rowConverter } from "../../rows/index.js";
import { type Located, parsedBatches } from "../batches.js";
import type { RawRows, ReadFacts, TableRead } from "../types.js";
import { respell } from "../untyped/names.js";
import { badFile } from "./input.js";

/** A list that isn't empty. */
export type Parts<T> = [T, ...T[]];

export function mapParts<T, U>(parts: Parts<T>, change: (part: T, index: number) => U): Parts<U> {
  return parts.map(change) as Parts<U>;
}

/** One at a time, so that memory holds the work on only one. */
export async function eachPart<T, U>(parts: Parts<T>, open: (part: T) => Promise<U>): Promise<Parts<U>> {
  const opened: U[] = [];
  for (const part of parts) opened.push(await open(part));
  return opened as Parts<U>;
}

/** Parts may have their columns in any order. */
export function refuseOtherColumns([first, ...others]: Parts<{ place: string; names: readonly string[] }>): void {
  for (const { place, names } of others) {
    const list = (verb: string, found: string[]) =>
      found.length > 0 ? `${verb} ${found.slice(0, 5).map(quote).join(", ")}` : [];
    const lacking = first.names.filter((name) => !names.includes(name));
    const extra = names.filter((name) => !first.names.includes(name));
    const faults = [list("lacks", lacking), list("has", extra)].flat();
    if (faults.length === 0) continue;
    throw badFile(
      `${place}: its columns differ from those of ${first.place}: it ${faults.join(" and ")}. Export the parts together, or narrow connection.path to the files of one table.`,
    );
  }
}

/** Spells each part's names as the first does, and lists those of all. A column without a name needn't be in every part. */
export function alignColumns<T extends { place: string; header: Row; names: string[] }>(given: Parts<T>) {
  const parts = mapParts(given, (part) => ({ ...part, names: respell(part.names, given[0].names) }));
  refuseOtherColumns(
    mapParts(parts, ({ place, header, names }) => ({ place, names: names.filter((_, at) => header[at]?.trim()) })),
  );
  return { parts, names: [...new Set(parts.flatMap(({ names }) => names))] };
}

function factsOf(parts: TableRead[]): ReadFacts {
  const ends = parts.flatMap(({ place, facts }) => {
    const endsLine = facts?.().endsLine;
    return endsLine === undefined ? [] : [[place, endsLine] as const];
  });
  return ends.length > 0 ? { endsLine: ends.every(([, ended]) => ended), partsEndLine: Object.fromEntries(ends) } : {};
}

/** The reads of several files as one. Their columns have the same names and types. */
export function joinReads(place: string, parts: Parts<TableRead>): TableRead & Located {
  if (parts.length === 1) return parts[0];
  refuseOtherColumns(mapParts(parts, (part) => ({ place: part.place, names: namesOf(part.columns) })));
  const [{ columns, decoder }] = parts;
  // A read has one decoder, so parts that are written in different ways are parsed here.
  const raw = decoder !== undefined && parts.every((part) => isDeepStrictEqual(part.decoder, decoder));
  const started: { part: TableRead; rowsBefore: number }[] = [];

  async function* batches(): AsyncGenerator<Row[] | RawRows> {
    let count = 0;
    for (const part of parts) {
      started.push({ part, rowsBefore: count });
      const reorder = rowConverter(part.columns, columns);
      for await (const batch of raw ? part.batches : parsedBatches(part)) {
        count += Array.isArray(batch) ? batch.length : batch.ends.length;
        yield Array.isArray(batch) ? batch.map(reorder) : batch;
      }
    }
  }

  const startOf = (position: number) => started.findLast(({ rowsBefore }) => rowsBefore < position);
  return {
    place,
    columns,
    rowsExpected: parts.reduce((sum, part) => sum + (part.rowsExpected ?? 0), 0),
    decoder: raw ? decoder : undefined,
    batches: batches(),
    partOf: (position) => startOf(position)?.part.place,
    numberOf(position) {
      const { part, rowsBefore = 0 } = startOf(position) ?? {};
      return part?.numberOf?.(position - rowsBefore) ?? position - rowsBefore;
    },
    facts: () => factsOf(parts),
    close: async () => void (await Promise.all(parts.map((part) => part.close()))),
  };
}
