// A cache of the version that each of the source's addresses holds, a zone of addresses to a row.

import { crc32 } from "node:zlib";
import { ZONE_SIZE } from "../../connectors/index.js";
import type { Transaction } from "../../store/index.js";
import type { History } from "../history.js";
import { ManifestWriter } from "../manifests.js";
import { Doubt } from "./doubt.js";

/** A zone, how many of the source's rows it has, and a checksum of its entries. */
export type ZoneSummary = [zone: number, rows: number, checksum: number];

/** For each entry, an address within the zone and a version id. One address may have several, and id 0 is no version. */
export interface Entries {
  /** How many addresses there are. */
  rowCount: number;
  places: Buffer;
  versionIds: Buffer;
}

/** Takes a zone's entries, those of one address together. */
export class EntryWriter {
  readonly #places = new ManifestWriter();
  readonly #ids = new ManifestWriter();
  #rowCount = 0;
  #last = -1;

  add(place: number, id: number): void {
    if (place !== this.#last) this.#rowCount++;
    this.#last = place;
    this.#places.add(place);
    this.#ids.add(id);
  }

  finish(): Entries {
    return { rowCount: this.#rowCount, places: this.#places.finish(), versionIds: this.#ids.finish() };
  }
}

type StoredZone = Entries & { zone: number; checksum: number };

const checksumOf = ({ zone, places, versionIds }: Pick<StoredZone, "zone" | "places" | "versionIds">) =>
  crc32(versionIds, crc32(places, crc32(String(zone))));

/** Shows whether any zone is lost, or left from another time. */
export const sumOf = (zones: readonly ZoneSummary[]) =>
  zones.reduce((sum, [, rows, checksum]) => (sum + rows + checksum) % 2 ** 48, 0);

export const LOST = "the cache of where the rows are is incomplete";

export async function loadZones({ db, pipelineId, newest }: History, zones: readonly number[]) {
  const stored = await db<StoredZone[]>`
    select zone, row_count, checksum, places, version_ids from rowtrail.zones
    where pipeline_id = ${pipelineId} and zone = any(${zones}::int8[]) and snapshot <= ${newest.number}`;
  if (stored.length !== zones.length || stored.some((each) => checksumOf(each) !== each.checksum))
    throw new Doubt(LOST);
  return new Map<number, Entries>(stored.map((each) => [each.zone, each]));
}

function insertZones(tx: Transaction, pipelineId: number, snapshot: number, zones: readonly StoredZone[]) {
  const each = <Name extends keyof StoredZone>(name: Name) => zones.map((zone) => zone[name]);
  return tx`
    insert into rowtrail.zones (pipeline_id, snapshot, zone, row_count, checksum, places, version_ids)
    select ${pipelineId}, ${snapshot}, * from unnest(${each("zone")}::int8[], ${each("rowCount")}::int[],
      ${each("checksum")}::int8[], ${each("places")}::bytea[], ${each("versionIds")}::bytea[])`;
}

/** Removes those that were staged after a snapshot. */
export async function discardZones(tx: Transaction, pipelineId: number, sealed: number): Promise<void> {
  await tx`delete from rowtrail.zones where pipeline_id = ${pipelineId} and snapshot > ${sealed}`;
}

export interface ZoneUpdate {
  /** The zones whose rows of earlier snapshots go. Left out: all. */
  replaced?: number[];
  /** Some of the new rows are in the store already. */
  staged: boolean;
  rest: StoredZone[];
}

export async function saveZones(tx: Transaction, pipelineId: number, snapshot: number, update: ZoneUpdate) {
  const { replaced, staged, rest } = update;
  if (replaced?.length === 0) return;
  await Promise.all([
    tx`delete from rowtrail.zones where pipeline_id = ${pipelineId} and case when snapshot >= ${snapshot} then ${!staged}
       else ${!replaced} or zone = any(${replaced ?? []}::int8[]) end`.execute(),
    rest.length > 0 && insertZones(tx, pipelineId, snapshot, rest).execute(),
  ]);
}

/** Less than this waits in memory for the seal. */
const WORTH_STAGING = 256 * 1024;

export type ZoneWriter = ReturnType<typeof createZoneWriter>;

/** Gathers the next snapshot's zones. `earlier` are those that stay unless they are put again; a full read has none. */
export function createZoneWriter(
  { pipelineId, newest }: History,
  write: (work: (tx: Transaction) => Promise<void>) => Promise<void>,
  earlier?: readonly ZoneSummary[],
) {
  const summaries = new Map(earlier?.map((summary) => [summary[0], summary]));
  const written = new Set<number>();
  let [rest, bytes, staged, repeated] = [[] as StoredZone[], 0, false, false];
  function put(zone: number, entries: Entries): void {
    repeated ||= written.has(zone) || !Number.isSafeInteger(zone);
    written.add(zone);
    summaries.delete(zone);
    if (repeated || entries.rowCount === 0) return;
    const checksum = checksumOf({ ...entries, zone });
    summaries.set(zone, [zone, entries.rowCount, checksum]);
    rest.push({ ...entries, zone, checksum });
    bytes += entries.places.length + entries.versionIds.length;
  }
  let open: EntryWriter | undefined;
  let start = 0;
  function close(): void {
    if (open) put(start / ZONE_SIZE, open.finish());
    open = undefined;
  }
  return {
    put,
    /** The same, an entry at a time. */
    place(address: number, id: number): void {
      if (!open || !(address >= start && address < start + ZONE_SIZE)) {
        close();
        open = new EntryWriter();
        start = address - (address % ZONE_SIZE);
      }
      open.add(address - start, id);
    },
    async makeRoom(): Promise<void> {
      if (bytes < WORTH_STAGING) return;
      const [zones, first] = [rest, !staged];
      [rest, bytes, staged] = [[], 0, true];
      await write(async (tx) => {
        if (first) await discardZones(tx, pipelineId, newest.number);
        await insertZones(tx, pipelineId, newest.number + 1, zones);
      });
    },
    /** Undefined if a zone came twice, as it does from a source that doesn't keep a zone's rows together. */
    finish(): { update: ZoneUpdate; sum: number } | undefined {
      close();
      const update = { replaced: earlier && [...written], staged, rest };
      return repeated ? undefined : { update, sum: sumOf([...summaries.values()]) };
    },
  };
}
