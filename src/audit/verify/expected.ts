// Compares the projections with what the events make of them. An effect on a row never depends on the row, so a value
// that is found as expected can be forgotten: if a later event changes it, that event says what to expect.

import { isDeepStrictEqual } from "node:util";
import { quote } from "../../base/index.js";
import {
  columnName,
  countRows,
  type Db,
  type Effect,
  type Projection,
  readRows,
  readState,
  stateAfter,
  type Transaction,
  type Values,
} from "../../store/index.js";
import { PROJECTIONS } from "../events.js";
import { aOrAn, Finding, placeOfRow } from "./finding.js";

/** Null values: there is no such row. */
type Expectations = Map<string, { key: unknown; values: Values | null }>;

const COMPARED_AT_A_TIME = 5_000;

const nameOf = (key: unknown) => (Buffer.isBuffer(key) ? key.toString("hex") : String(key));
const OR_CUT = "or the end of the log was removed";

function altered({ noun }: Projection, member: string, found: unknown, expected: unknown): string {
  const plain = [found, expected].every(
    (value) => typeof value !== "object" || value === null || value instanceof Date,
  );
  const shown = (value: unknown) => (typeof value === "string" ? quote(value) : JSON.stringify(value));
  const values = plain ? `: it is ${shown(found)}, and the log says ${shown(expected)}` : "";
  return `The ${noun} was altered in ${quote(columnName(member))}, ${OR_CUT}${values}`;
}

const differing = (expected: Values, found: Values) =>
  Object.entries(expected).filter(([member, value]) => !isDeepStrictEqual(found[member], value));

export function createExpectations(pipelineId: number) {
  const states = new Map(PROJECTIONS.flatMap((each) => (each.initial ? [[each, each.initial] as const] : [])));
  const tables = new Map<Projection, { count: number; rows: Expectations }>(
    PROJECTIONS.filter(({ key }) => key).map((each) => [each, { count: 0, rows: new Map() }]),
  );
  const size = () => [...tables.values()].reduce((sum, { rows }) => sum + rows.size, 0);
  let limit = COMPARED_AT_A_TIME;

  function expect(effect: Effect): void {
    const [state, table] = [states.get(effect.projection), tables.get(effect.projection)];
    if (state) states.set(effect.projection, stateAfter(state, effect));
    if (!table || effect.action === "update") return;
    const { action, key, values } = effect;
    table.count += Number(action === "add") - Number(action === "remove");
    const earlier = action === "add" ? { pipelineId } : table.rows.get(nameOf(key))?.values;
    table.rows.set(nameOf(key), { key, values: action === "remove" ? null : { ...earlier, ...values } });
  }

  /** Forgets what is as expected, and gives the first thing that isn't. */
  async function compareRows(db: Db, projection: Projection, rows: Expectations): Promise<Finding | undefined> {
    const { table, noun, key: member = "" } = projection;
    let first: Finding | undefined;
    const all = [...rows];
    for (let at = 0; at < all.length; at += COMPARED_AT_A_TIME) {
      const batch = all.slice(at, at + COMPARED_AT_A_TIME);
      const stored = await readRows(
        db,
        projection,
        pipelineId,
        batch.map(([, { key }]) => key),
      );
      const byName = new Map(stored.map((row) => [nameOf(row[member]), row]));
      for (const [name, { key, values }] of batch) {
        const row = byName.get(name);
        const wrong = row && values ? differing(values, row) : [];
        const [column, expected] = wrong[0] ?? [];
        if (!row === !values && column === undefined) {
          rows.delete(name);
          continue;
        }
        if (row && values) rows.set(name, { key, values: Object.fromEntries(wrong) });
        const presence = row
          ? `${aOrAn(noun)} that was removed is back, ${OR_CUT}`
          : `${aOrAn(noun)} was removed, ${OR_CUT}`;
        const message = row && column ? altered(projection, column, row[column], expected) : presence;
        first ??= new Finding(message, placeOfRow(table, key, { ...row, ...values }));
      }
    }
    return first;
  }

  return {
    expect,
    /** Keeps memory to the rows that later events will change. */
    async makeRoom(db: Db): Promise<void> {
      if (size() < limit) return;
      for (const [projection, { rows }] of tables) await compareRows(db, projection, rows);
      limit = Math.max(COMPARED_AT_A_TIME, 2 * size());
    },
    /** `tx` must see just the events that have been expected. */
    async requireMet(tx: Transaction): Promise<void> {
      for (const [projection, { rows, count }] of tables) {
        const finding = await compareRows(tx, projection, rows);
        if (finding) throw finding;
        const found = await countRows(tx, projection, pipelineId);
        if (found !== count)
          throw new Finding(`${aOrAn(projection.noun)} was ${found > count ? `inserted, ${OR_CUT}` : "removed"}`);
      }
      for (const [projection, expected] of states) {
        const state = await readState(tx, projection, pipelineId);
        const [wrong] = differing(expected, state);
        if (wrong) throw new Finding(altered(projection, wrong[0], state[wrong[0]], wrong[1]));
      }
    },
    count: (table: string) => [...tables].find(([projection]) => projection.table === table)?.[1].count ?? 0,
  };
}
