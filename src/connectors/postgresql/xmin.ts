// Finds the rows that were written since a snapshot by the transaction id that each carries, with only SELECT.

import type { Relation } from "../database/relations.js";
import { rowsOf } from "../database/sql.js";
import type { Changes, Cursor, RawRows } from "../tracking.js";
import { BLOCKS_IN_ZONE, putAddresses, TID_BYTES, ZONES_IN_MEMBER } from "./addresses.js";
import type { Ask } from "./ask.js";
import type { Standing, TableStanding } from "./standing.js";

/** A table at the moment of a read. */
export interface Scan {
  ask: Ask;
  relation: Relation;
  standing: Standing;
  table: TableStanding;
  /** The rows for which a condition on `q` holds, with their addresses. */
  rows(where?: string): AsyncIterable<RawRows>;
}

/** Ids are compared by their age, which holds up to 2^31. */
const MOST_TRANSACTIONS = 1_500_000_000n;
/** Past this share, or this many, it is quicker to fingerprint every row than to look the written ones up. */
const TOO_MANY = { share: 0.25, from: 20_000, rows: 1_000_000 };
const ZONES_AT_A_TIME = 256;
const ROWS_AT_A_TIME = 20_000;

export function cursorOf({ standing: { server, started, xmin, xmax }, table: { definition, files } }: Scan): Cursor {
  // Not the highest id seen: a transaction that is running now may commit later, under a lower one.
  return { method: "xmin", server, started, definition, files, xmin: String(xmin), xmax: String(xmax) };
}

function doubtAbout(cursor: Cursor, scan: Scan): string | undefined {
  const now = cursorOf(scan);
  if (cursor.method !== now.method) return "the last read was made in another way";
  if (cursor.server !== now.server) return "the source is another server or database than last time, or was restored";
  if (cursor.started !== now.started) return "the server has restarted, and may have been put back from a backup";
  if (cursor.definition !== now.definition) return "the table's columns, types or partitions have changed";
  if (cursor.files !== now.files) return "the table was truncated or rewritten";
  if (scan.standing.xmax < BigInt(String(cursor.xmax))) return "the source has gone back in time";
  if (scan.standing.xmax - BigInt(String(cursor.xmin)) > MOST_TRANSACTIONS)
    return "too many transactions have passed since the last read";
  return undefined;
}

/** A savepoint's rows carry a later id than their transaction. A frozen row's id may seem recent, which is harmless. */
const writtenSince = (xmin: bigint) => `(age(q.xmin) <= (SELECT age('${xmin % 2n ** 32n}'::xid)) AND age(q.xmin) >= 0)`;

/** For each of some zones, in every member that has rows there: how many, and the ctids of those that `picked` holds for. */
async function* zonesOf({ ask, relation, table: { members } }: Scan, zones: readonly number[], picked: string) {
  const positions = new Map(members.map(({ oid }, at) => [oid, at]));
  const tid = (zone: string) => `('(' || ${zone} * ${BLOCKS_IN_ZONE} || ',0)')::tid`;
  const several = members.length > 1;
  const step = Math.ceil(ZONES_AT_A_TIME / members.length);
  for (let at = 0; at < zones.length; at += step) {
    const rows = await ask(`
      SELECT z, s.* FROM unnest('{${zones.slice(at, at + step)}}'::int8[]) AS z, LATERAL (
        SELECT ${several ? "q.tableoid" : "NULL"}, count(*), encode(string_agg(tidsend(q.ctid), '') FILTER (WHERE ${picked}), 'base64')
        FROM ${rowsOf(relation)} AS q WHERE q.ctid >= ${tid("z")} AND q.ctid < ${tid("(z + 1)")} ${several ? "GROUP BY 1" : ""}) AS s`);
    yield rows.flatMap(([zone, oid, count, tids]) => {
      const member = several ? positions.get(oid ?? "") : 0;
      if (member === undefined) return [];
      const found = { member, count: Number(count), tids: Buffer.from(tids ?? "", "base64") };
      return { ...found, zone: member * ZONES_IN_MEMBER + Number(zone) };
    });
  }
}

async function list(scan: Scan, written: string, wanted: readonly number[], unwritten: ReadonlyMap<number, number>) {
  const zones = new Set(wanted.filter((zone) => unwritten.has(zone)));
  const addresses = new Float64Array([...zones].reduce((sum, zone) => sum + (unwritten.get(zone) ?? 0), 0));
  let filled = 0;
  for await (const found of zonesOf(
    scan,
    [...new Set([...zones].map((zone) => zone % ZONES_IN_MEMBER))],
    `NOT ${written}`,
  )) {
    for (const { zone, member, tids } of found)
      if (zones.has(zone)) filled = putAddresses(tids, member, addresses, filled);
  }
  return addresses.subarray(0, filled);
}

async function* fetched({ rows, table }: Scan, written: string, all: Buffer, total: number): AsyncGenerator<RawRows> {
  const count = all.length / TID_BYTES;
  if (count === 0) return;
  // Each ctid is tried in every partition.
  if (table.members.length > 1 && count * table.members.length > total / 4) return yield* rows(written);
  const sorted = Float64Array.from({ length: count }, (_, at) => all.readUIntBE(at * TID_BYTES, TID_BYTES)).sort();
  const tids = sorted.filter((tid, at) => tid !== sorted[at - 1]);
  for (let at = 0; at < tids.length; at += ROWS_AT_A_TIME) {
    const some = Array.from(
      tids.subarray(at, at + ROWS_AT_A_TIME),
      (tid) => `"(${Math.floor(tid / 2 ** 16)},${tid % 2 ** 16})"`,
    );
    yield* rows(`q.ctid = ANY ('{${some}}'::tid[]) AND ${written}`);
  }
}

/** Scans the table once on the server, which sends only counts and the places of written rows. Or says why that won't do. */
export async function changesSince(cursor: Cursor, scan: Scan): Promise<Changes | string> {
  const doubt = doubtAbout(cursor, scan);
  if (doubt) return doubt;
  const written = writtenSince(BigInt(String(cursor.xmin)));
  const blocks = Math.max(...scan.table.members.map((member) => member.blocks));
  const zones = Array.from({ length: Math.ceil(blocks / BLOCKS_IN_ZONE) }, (_, zone) => zone);
  const unwritten = new Map<number, number>();
  const places: Buffer[] = [];
  let [total, candidates] = [0, 0];
  const tooMany = "so many rows were written that this is quicker";
  for await (const found of zonesOf(scan, zones, written)) {
    for (const { zone, count, tids } of found) {
      const fresh = tids.length / TID_BYTES;
      if (count > fresh) unwritten.set(zone, count - fresh);
      if (fresh > 0) places.push(tids);
      total += count;
      candidates += fresh;
    }
    if (candidates > TOO_MANY.rows) return tooMany;
  }
  if (candidates > Math.max(TOO_MANY.from, total * TOO_MANY.share)) return tooMany;
  return {
    candidates: () => fetched(scan, written, Buffer.concat(places), total),
    absent: { kind: "census", unwritten, list: (wanted) => list(scan, written, wanted, unwritten) },
  };
}
