// Finds the versions whose rows are no longer at their addresses. The unwritten rows are among the last read's, so a
// zone that has as many of them as it had rows has lost none.

import { type IdSet, prefetched } from "../../base/index.js";
import { type Census, ZONE_SIZE } from "../../connectors/index.js";
import type { History } from "../history.js";
import { Doubt } from "./doubt.js";
import { type Entries, loadZones, type ZoneSummary, type ZoneWriter } from "./zones.js";

const ZONES_AT_A_TIME = 100;
const STRANGERS = "the source has rows that were neither written lately nor there before";

function inBatches(zones: readonly number[]): number[][] {
  const sorted = zones.toSorted((a, b) => a - b);
  return Array.from({ length: Math.ceil(sorted.length / ZONES_AT_A_TIME) }, (_, at) =>
    sorted.slice(at * ZONES_AT_A_TIME, (at + 1) * ZONES_AT_A_TIME),
  );
}

/** By zone, the positions of the entries whose rows were written or deleted. */
export type Vacated = Map<number, number[]>;

/** Adds those entries' versions to `unseen`. `unversioned` says that one of them had none. */
export async function findVacated(history: History, census: Census, known: readonly ZoneSummary[], unseen: IdSet) {
  const had = new Map(known.map(([zone, rows]) => [zone, rows]));
  for (const [zone, rows] of census.unwritten) if (rows > (had.get(zone) ?? 0)) throw new Doubt(STRANGERS);
  const shrunk = known.flatMap(([zone, rows]) => ((census.unwritten.get(zone) ?? 0) < rows ? zone : []));
  async function* listed() {
    for (const zones of inBatches(shrunk)) {
      const [addresses, entriesOf] = await Promise.all([census.list(zones), loadZones(history, zones)]);
      const ordered = addresses.every((address, at) => at === 0 || address > (addresses[at - 1] ?? 0));
      yield { zones, addresses: ordered ? addresses : addresses.sort(), entriesOf };
    }
  }
  const vacated: Vacated = new Map();
  let unversioned = false;
  const [ABSENT, LISTED, MET] = [0, 1, 2];
  const states = new Uint8Array(ZONE_SIZE);
  for await (const { zones, addresses, entriesOf } of prefetched(listed())) {
    let next = 0;
    for (const zone of zones) {
      const [first, start] = [next, zone * ZONE_SIZE];
      states.fill(ABSENT);
      for (; (addresses[next] ?? Infinity) < start + ZONE_SIZE; next++) states[(addresses[next] ?? 0) - start] = LISTED;
      const { places, ids } = entriesOf(zone);
      const gone: number[] = [];
      let met = 0;
      for (let at = 0; at < places.length; at++) {
        const place = places[at] ?? 0;
        if (states[place] === LISTED) met++;
        if (states[place] === ABSENT) gone.push(at);
        else states[place] = MET;
      }
      if (met !== next - first || met !== (census.unwritten.get(zone) ?? 0)) throw new Doubt(STRANGERS);
      for (const at of gone) {
        if (ids[at]) unseen.add(ids[at] ?? 0);
        else unversioned = true;
      }
      // A zone that has lost everything needs no list of what.
      vacated.set(zone, met === 0 ? [] : gone);
    }
  }
  return { vacated, unversioned };
}

/** The candidates' entries by zone. */
export function createArrivals() {
  const zones = new Map<number, Entries>();
  function place(address: number, id: number): void {
    const zone = Math.floor(address / ZONE_SIZE);
    const entries = zones.get(zone) ?? { places: [], ids: [] };
    zones.set(zone, entries);
    entries.places.push(address % ZONE_SIZE);
    entries.ids.push(id);
  }
  return { zones, place };
}

/** Gives the writer every zone that has lost or gained a row. */
export async function moveEntries(
  history: History,
  writer: ZoneWriter,
  { known, vacated, arrivals }: { known: readonly ZoneSummary[]; vacated: Vacated; arrivals: Map<number, Entries> },
): Promise<void> {
  const kept = new Set(known.flatMap(([zone]) => (vacated.get(zone)?.length === 0 ? [] : zone)));
  for (const zones of inBatches([...new Set([...vacated.keys(), ...arrivals.keys()])])) {
    const stored = zones.filter((zone) => kept.has(zone));
    const entriesOf = stored.length > 0 ? await loadZones(history, stored) : undefined;
    for (const zone of zones) {
      const { places = [], ids = [] } = entriesOf?.(zone) ?? {};
      const gone = vacated.get(zone) ?? [];
      let [size, next] = [0, 0];
      for (let at = 0; at < ids.length; at++) {
        if (gone[next] === at) next++;
        else {
          places[size] = places[at] ?? 0;
          ids[size++] = ids[at] ?? 0;
        }
      }
      places.length = ids.length = size;
      const fresh = arrivals.get(zone);
      writer.put(zone, { places: places.concat(fresh?.places ?? []), ids: ids.concat(fresh?.ids ?? []) });
    }
    await writer.makeRoom();
  }
}
