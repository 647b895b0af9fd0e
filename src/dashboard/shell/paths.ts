import { fieldOf, isObject, type Json, textOf } from "../client/json.ts";
import { withParams } from "./router.tsx";

const pipeline = (name: string) => `/pipelines/${encodeURIComponent(name)}`;

const group = (name: string) => `/groups/${encodeURIComponent(name)}`;

export const keyParts = (keyColumns: readonly string[], key: Json): string[] =>
  keyColumns.map((column) => textOf(fieldOf(key, column) ?? null));

/** A key's columns, if they aren't the pipeline's present ones: it is from before a rename or a change of key. */
export function earlierKey(present: readonly string[], columns: readonly string[]): readonly string[] | undefined {
  return JSON.stringify(columns) === JSON.stringify(present) ? undefined : columns;
}

/** An object's members may come in any order, so the present columns keep theirs. */
export function columnsOfKey(present: readonly string[], key: Json): readonly string[] {
  const own = isObject(key) ? Object.keys(key) : present;
  return own.length === present.length && own.every((name) => present.includes(name)) ? present : own;
}

export const paths = {
  staging: pipeline,
  snapshot: (name: string, number: number) => `${pipeline(name)}/snapshots/${number}`,
  compare: (name: string, from: number, to: number) => withParams(`${pipeline(name)}/compare`, { from, to }),
  /** Against the snapshot before it, which may be purged. */
  diff: (name: string, to: number) => withParams(`${pipeline(name)}/compare`, { to }),
  /** A key is one parameter for each key column, in their order. `by` names the columns of an earlier key. */
  history: (
    name: string,
    key?: readonly string[],
    snapshot?: number | string,
    by?: readonly string[],
    side?: string | null,
  ) => withParams(`${pipeline(name)}/history`, { key, snapshot, by, side }),
  erase: (name: string, key?: readonly string[], by?: readonly string[]) =>
    withParams(`${pipeline(name)}/erase`, { key, by }),
  decisions: (name?: string) => withParams("/decisions", { pipeline: name }),
  decision: (id: string) => `/decisions/${id}`,
  revert: (run: string) => `/revert/${run}`,
  gate: (name: string) => `${pipeline(name)}/gate`,
  runs: (name: string) => `${pipeline(name)}/runs`,
  run: (name: string, id: string) => `${pipeline(name)}/runs/${id}`,
  settings: (name: string) => `${pipeline(name)}/settings`,
};

export const groupPaths = {
  home: group,
  gate: (name: string) => `${group(name)}/gate`,
  runs: (name: string) => `${group(name)}/runs`,
  run: (name: string, id: string) => `${group(name)}/runs/${id}`,
};

/** The views that pipelines and groups both have. */
export const pathsOf = ({ isGroup }: { isGroup: boolean }): typeof groupPaths =>
  isGroup ? groupPaths : { home: pipeline, gate: paths.gate, runs: paths.runs, run: paths.run };

/** A path's decoded segments; undefined if it isn't valid. */
export function segmentsOf(path: string): string[] | undefined {
  try {
    return path.split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    return undefined;
  }
}
