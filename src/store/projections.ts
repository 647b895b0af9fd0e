// A projection is a table that only events write. An event's effect on it is plain data, so that the same effect can be
// written with the event, written again by a rebuild, and compared by `verify`.

import { isDeepStrictEqual } from "node:util";
import postgres from "postgres";
import { identifier } from "./backup/tables.js";
import type { Db, Transaction } from "./sql.js";
import { only } from "./store.js";

export type Values = Record<string, unknown>;

export interface Projection {
  table: string;
  /** What messages call a row. */
  noun: string;
  /** The column with the pipeline's id. */
  owner: string;
  /** The column that tells a pipeline's rows apart. Without one, a pipeline has a single row. */
  key?: string;
  /** The key is unique only within its pipeline. */
  local?: boolean;
  /** The single row before any event has written it. */
  initial?: Values;
}

export type Effect = { projection: Projection } & (
  | { action: "add" | "set" | "remove"; key: unknown; values: Values }
  | { action: "update"; update(state: Values): Values }
);

const defined = (values: Values) => Object.fromEntries(Object.entries(values).filter(([, v]) => v !== undefined));

/** A projection with any number of rows for a pipeline. An effect on one never depends on what it holds. */
export function projectedRows<Row extends Values>(table: string, noun: string, key: keyof Row & string, local = false) {
  const projection: Projection = { table, noun, owner: "pipelineId", key, local };
  return {
    projection,
    add: (row: Omit<Row, "pipelineId">): Effect => ({
      projection,
      action: "add",
      key: (row as Values)[key],
      values: row,
    }),
    set: (key: unknown, values: Partial<Row>): Effect => ({ projection, action: "set", key, values: defined(values) }),
    remove: (key: unknown): Effect => ({ projection, action: "remove", key, values: {} }),
  };
}

/** A projection with one row for a pipeline. */
export function projectedState<State extends Values>(
  table: string,
  noun: string,
  initial: State,
  owner = "pipelineId",
) {
  const projection: Projection = { table, noun, owner, initial };
  return {
    projection,
    initial,
    set: (values: Partial<State>): Effect => ({ projection, action: "set", key: null, values: defined(values) }),
    update: (update: (state: State) => Partial<State>): Effect => ({
      projection,
      action: "update",
      update: (state) => defined(update(state as State)),
    }),
    read: async (db: Db, pipelineId: number) => (await readState(db, projection, pipelineId)) as State,
  };
}

/** The members of `after` that differ, so that an event needn't repeat what the log has. */
export function changesOnly<State extends Values>(before: Values, after: State): Partial<State> {
  const stored = (value: unknown): unknown => JSON.parse(JSON.stringify(value ?? null));
  const changed = Object.entries(after).filter(
    ([name, value]) => !isDeepStrictEqual(stored(before[name]), stored(value)),
  );
  return Object.fromEntries(changed) as Partial<State>;
}

/** What turns one object into another, at any depth, as in RFC 7396: null removes a member. */
export type Patch = { [member: string]: unknown };

const isObject = (value: unknown): value is Values => isJson(value) && !Array.isArray(value);

/** For an object with many members, of which few change at a time. Neither may hold null. */
export function patchBetween(before: object, after: object): Patch {
  const [was, is] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const members = [...new Set([...was.keys(), ...is.keys()])].flatMap((name) => {
    const [old, now] = [was.get(name), is.get(name)];
    if (isDeepStrictEqual(old, now)) return [];
    return [[name, isObject(old) && isObject(now) ? patchBetween(old, now) : (now ?? null)]];
  });
  return Object.fromEntries(members);
}

export function patched<State extends object>(before: State, patch: Patch): State {
  const members = new Map<string, unknown>(Object.entries(before));
  for (const [name, value] of Object.entries(patch)) {
    const old = members.get(name);
    if (value === null) members.delete(name);
    else members.set(name, isObject(old) && isObject(value) ? patched(old, value) : value);
  }
  return Object.fromEntries(members) as State;
}

export const memberName = (column: string) => postgres.toCamel(column);
export const columnName = (member: string) => postgres.fromCamel(member);

export async function readState(db: Db, { table, owner, initial }: Projection, pipelineId: number): Promise<Values> {
  const [row] = await db.unsafe(`select * from rowtrail.${table} where ${columnName(owner)} = $1`, [pipelineId]);
  const { [owner]: _id, ...state }: Values = row ?? initial ?? {};
  return state;
}

export function stateAfter(state: Values, effect: Effect): Values {
  return { ...state, ...(effect.action === "update" ? effect.update(state) : effect.values) };
}

type Bind = (value: unknown) => string;

function withKeys({ key = "", local }: Projection, pipelineId: number, keys: unknown[], bind: Bind): string {
  const [first] = keys;
  const type = Buffer.isBuffer(first) ? "bytea" : typeof first === "number" ? "int8" : "uuid";
  return `${columnName(key)} = any(${bind(keys)}::${type}[]) ${local ? `and pipeline_id = ${bind(pipelineId)}` : ""}`;
}

export async function readRows(db: Db, projection: Projection, pipelineId: number, keys: unknown[]) {
  const parameters: unknown[] = [];
  const where = withKeys(projection, pipelineId, keys, (value) => `$${parameters.push(value)}`);
  return db.unsafe<Values[]>(`select * from rowtrail.${projection.table} where ${where}`, parameters as string[]);
}

export async function countRows(db: Db, { table }: Projection, pipelineId: number): Promise<number> {
  const counts = await db.unsafe<{ count: number }[]>(`select count(*) from rowtrail.${table} where pipeline_id = $1`, [
    pipelineId,
  ]);
  return only(counts).count;
}

/** Whether a projection has rows of a pipeline that isn't there. */
export async function hasStrayRows(db: Db, { table, owner }: Projection): Promise<boolean> {
  const stray = `${columnName(owner)} <> all(array(select id from rowtrail.pipelines))`;
  return (await db.unsafe(`select from rowtrail.${table} where ${stray} limit 1`)).length > 0;
}

export async function emptyProjection(tx: Transaction, { table }: Projection): Promise<void> {
  await tx.unsafe(`delete from rowtrail.${table}`);
}

const isJson = (value: unknown) =>
  typeof value === "object" && value !== null && !(value instanceof Date) && !Buffer.isBuffer(value);

/** `keys` are all the rows that the effect is on. */
function statementFor(pipelineId: number, effect: Exclude<Effect, { action: "update" }>, keys: unknown[]) {
  const { projection, action, values } = effect;
  const { table, owner, key, initial } = projection;
  const parameters: unknown[] = [];
  const bind = (value: unknown) =>
    isJson(value) ? `$${parameters.push(JSON.stringify(value))}::text::json` : `$${parameters.push(value)}`;
  const quoted = (member: string) => identifier(columnName(member));
  const assign = ([member, value]: [string, unknown]) => `${quoted(member)} = ${bind(value)}`;
  const where = () => withKeys(projection, pipelineId, keys, (value) => `$${parameters.push(value)}`);
  function text(): string {
    if (action === "remove") return `delete from rowtrail.${table} where ${where()}`;
    if (key !== undefined && action === "set") {
      return `update rowtrail.${table} set ${Object.entries(values).map(assign)} where ${where()}`;
    }
    const row = { ...initial, ...values, [owner]: pipelineId };
    const insert = `insert into rowtrail.${table} (${Object.keys(row).map(quoted)}) values (${Object.values(row).map(bind)})`;
    const updates = Object.keys(values).map((member) => `${quoted(member)} = excluded.${quoted(member)}`);
    return initial ? `${insert} on conflict (${quoted(owner)}) do update set ${updates}` : insert;
  }
  return { text: text(), parameters: parameters as postgres.ParameterOrJSON<never>[] };
}

type Placed = readonly [pipelineId: number, Effect];

/** Whether two effects do the same to two rows, so that one statement can do both. */
function alike([pipelineId, effect]: Placed, next: Placed | undefined): boolean {
  if (next?.[0] !== pipelineId || !effect.projection.key || effect.action === "add" || effect.action === "update")
    return false;
  const [, other] = next;
  return (
    other.projection === effect.projection &&
    other.action === effect.action &&
    isDeepStrictEqual(other.values, effect.values)
  );
}

/** Writes effects in order. Only one that depends on a state waits for the store. */
export async function writeEffects(tx: Transaction, effects: readonly Placed[]) {
  const sent: Promise<unknown>[] = [];
  const waiting: unknown[] = [];
  for (const [at, placed] of effects.entries()) {
    const [pipelineId, effect] = placed;
    const { projection } = effect;
    if (effect.action !== "update") waiting.push(effect.key);
    if (alike(placed, effects[at + 1])) continue;
    const keys = waiting.splice(0);
    let values: Values;
    if (effect.action === "update") {
      await Promise.all(sent.splice(0));
      values = effect.update(await readState(tx, projection, pipelineId));
    } else values = effect.values;
    const plain = effect.action === "update" ? { projection, action: "set" as const, key: null, values } : effect;
    if (plain.action === "set" && Object.keys(values).length === 0) continue;
    const { text, parameters } = statementFor(pipelineId, plain, keys);
    sent.push(tx.unsafe(text, parameters, { prepare: true }).execute());
  }
  await Promise.all(sent);
}
