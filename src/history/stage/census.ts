// Finds the versions whose rows are no longer at their addresses. The unwritten rows are among the last read's, so a
// zone that has as many of them as it had rows has lost none.

import { IdSet, prefetched } from "../../base/index.js";
import { type Census, ZONE_SIZE } from "../../connectors/index.js";
import type { History } from "../history.js";
import { eachRun, ManifestWriter } from "../manifests.js";
import { Doubt } from "./doubt.js";
import { type Entries, EntryWriter, loadZones, type ZoneSummary, type ZoneWriter } from "./zones.js";

const ZONES_AT_A_TIME = 100;
const NONE: Entries = { rowCount: 0, places: Buffer.alloc(0), versionIds: Buffer.alloc(0) };
const MOST_KEPT_BYTES = 4 * 1024 * 1024;
const STRANGERS = "the source has rows that were neither written lately nor there before";

function inBatches(zones: readonly number[]): number[][] {
  const sorted = zones.toSorted((a, b) => a - b);
  return Array.from({ length: Math.ceil(sorted.length / ZONES_AT_A_TIME) }, (_, at) =>
    sorted.slice(at * ZONES_AT_A_TIME, (at + 1) * ZONES_AT_A_TIME),
  );
}

/** By zone, the positions of the entries whose rows were written or deleted, and how many rows are left. The first few keep their entries. */
type Vacated = Map<number, { positions: number[]; left: number; entries?: Entries }>;

function isOrdered(addresses: Float64Array): boolean {
  for (let at = 1; at < addresses.length; at++) if ((addresses[at] ?? 0) < (addresses[at - 1] ?? 0)) return false;
  return true;
}

/** Sets `marks` at the places of a zone's addresses, which start at `from`. Returns where they end. */
function mark(marks: Uint8Array, addresses: Float64Array, from: number, start: number): number {
  marks.fill(0);
  let at = from;
  for (; at < addresses.length && (addresses[at] ?? 0) < start + ZONE_SIZE; at++)
    marks[((addresses[at] ?? 0) - start) | 0] = 1;
  return at;
}

/** The positions of the entries whose places aren't marked, and how many places are. */
function unmarked(marks: Uint8Array, places: Buffer) {
  const positions: number[] = [];
  let [position, left] = [0, 0];
  eachRun(places, (start, length) => {
    const first = start | 0;
    let met = 0;
    for (let at = 0; at < length; at++) {
      const state = marks[first + at];
      if (state === 0) positions.push(position + at);
      else if (state === 1) {
        marks[first + at] = 2;
        met++;
      }
    }
    position += length;
    left += met;
  });
  return { positions, left };
}

function idsAt(manifest: Buffer, positions: readonly number[]): number[] {
  const ids: number[] = [];
  let position = 0;
  eachRun(manifest, (start, length) => {
    while (ids.length < positions.length && (positions[ids.length] ?? 0) < position + length)
      ids.push(start + (positions[ids.length] ?? 0) - position);
    position += length;
  });
  return ids;
}

/** `versions` are those of the vacated entries. `unversioned` says that one of them had none. */
export async function findVacated(history: History, census: Census, known: readonly ZoneSummary[]) {
  const unwritten = census.unwritten();
  if (typeof unwritten === "string") throw new Doubt(unwritten);
  const had = new Map(known.map(([zone, rows]) => [zone, rows]));
  for (const [zone, rows] of unwritten) if (rows > (had.get(zone) ?? 0)) throw new Doubt(STRANGERS);
  const shrunk = known.flatMap(([zone, rows]) => ((unwritten.get(zone) ?? 0) < rows ? zone : []));
  async function* listed() {
    for (const zones of inBatches(shrunk)) {
      const [addresses, stored] = await Promise.all([census.list(zones), loadZones(history, zones)]);
      yield { zones, addresses: isOrdered(addresses) ? addresses : addresses.sort(), stored };
    }
  }
  const vacated: Vacated = new Map();
  const versions = new IdSet();
  let [unversioned, bytes] = [false, 0];
  const marks = new Uint8Array(ZONE_SIZE);
  for await (const { zones, addresses, stored } of prefetched(listed())) {
    let next = 0;
    for (const zone of zones) {
      const entries = stored.get(zone) ?? NONE;
      const { places, versionIds } = entries;
      const first = next;
      next = mark(marks, addresses, first, zone * ZONE_SIZE);
      const { positions, left } = unmarked(marks, places);
      if (left !== next - first || left !== (unwritten.get(zone) ?? 0)) throw new Doubt(STRANGERS);
      for (const id of idsAt(versionIds, positions)) {
        if (id === 0) unversioned = true;
        else versions.add(id);
      }
      // A zone that has lost everything needs no list of what.
      bytes += places.length + versionIds.length;
      vacated.set(
        zone,
        left === 0
          ? { positions: [], left, entries: NONE }
          : { positions, left, ...(bytes < MOST_KEPT_BYTES && { entries }) },
      );
    }
  }
  return { vacated, versions, unversioned };
}

/** The candidates' entries by zone. */
export function createArrivals() {
  const zones = new Map<number, EntryWriter>();
  function place(address: number, id: number): void {
    const zone = Math.floor(address / ZONE_SIZE);
    const entries = zones.get(zone) ?? new EntryWriter();
    zones.set(zone, entries);
    entries.add(address - zone * ZONE_SIZE, id);
  }
  return { zones, place };
}

/** Gives the writer every zone that has lost or gained a row. */
export async function moveEntries(
  history: History,
  writer: ZoneWriter,
  { known, vacated, arrivals }: { known: readonly ZoneSummary[]; vacated: Vacated; arrivals: Map<number, EntryWriter> },
): Promise<void> {
  const kept = new Set(known.flatMap(([zone]) => (vacated.get(zone)?.entries ? [] : zone)));
  for (const zones of inBatches([...new Set([...vacated.keys(), ...arrivals.keys()])])) {
    const wanted = zones.filter((zone) => kept.has(zone));
    const stored = wanted.length > 0 ? await loadZones(history, wanted) : undefined;
    for (const zone of zones) {
      const [old, fresh] = [
        vacated.get(zone)?.entries ?? stored?.get(zone) ?? NONE,
        arrivals.get(zone)?.finish() ?? NONE,
      ];
      const { positions = [], left = old.rowCount } = vacated.get(zone) ?? {};
      const moved = (list: "places" | "versionIds") =>
        new ManifestWriter().addAll(old[list], positions).addAll(fresh[list]).finish();
      writer.put(zone, { rowCount: left + fresh.rowCount, places: moved("places"), versionIds: moved("versionIds") });
    }
    await writer.makeRoom();
  }
}
