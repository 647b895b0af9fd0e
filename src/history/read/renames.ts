// Which of a read's columns are earlier ones under a new name.

import type { PipelineConfig } from "../../config/index.js";
import { type Column, columnIndex, identityOf, isJsonObject, namesOf } from "../../rows/index.js";
import type { Layout, StoredColumn } from "../layouts.js";

/** A source's column, with what lets the next read recognise it. */
export interface SourceColumn extends Column {
  /** As in `TableRead.places`. */
  place?: string;
  /** It is part of the source's own key. */
  primary?: true;
}

/** Each new name with the old one. */
export type Renames = ReadonlyMap<string, string>;

export type NamedColumn = Omit<StoredColumn, "slot">;

const sameSet = (a: readonly unknown[], b: readonly unknown[]) =>
  a.length === b.length && a.every((each) => b.includes(each));
const tableOf = ([first]: readonly SourceColumn[]) => first?.place?.split(" ")[0];

/** Undefined unless a catalog has both reads as one table, and so can say what was renamed. */
export function renamesInCatalog(before: readonly SourceColumn[], now: readonly SourceColumn[]): Renames | undefined {
  if (tableOf(now) === undefined || tableOf(now) !== tableOf(before)) return undefined;
  const placesOf = (columns: typeof now) => columns.map(({ place }) => place);
  // A copy of the database may give its table the same id by chance, and number the columns anew.
  if (sameSet(namesOf(before), namesOf(now)) && !sameSet(placesOf(before), placesOf(now))) return new Map();
  const names = new Map(before.map(({ place, name }) => [place, name]));
  return new Map(
    now.flatMap(({ place, name }) => ((names.get(place) ?? name) === name ? [] : [[name, names.get(place) ?? name]])),
  );
}

const has = (layout: Layout | undefined, name: string) =>
  layout?.columns.some((column) => column.name === name) ?? false;

/** Those of `renamedColumns` that are news. One may be set only after a sync has taken it for a dropped and an added column. */
export function configuredRenames(
  { renamedColumns }: PipelineConfig,
  layouts: readonly Layout[],
  names: readonly string[],
): Renames {
  const previous = layouts.at(-1);
  const isDue = ([name, former]: [string, string]) => {
    const known = previous?.columns.find((column) => column.name === name);
    if (!known) return has(previous, former);
    const together = layouts.some((layout) => has(layout, name) && has(layout, former));
    return !known.renamed && !together && layouts.some((layout) => has(layout, former));
  };
  for (const [name, former] of renamedColumns) {
    const all = [...new Set([...names, ...layouts.flatMap(({ columns }) => namesOf(columns))])];
    // A rename may be set before it happens, or before the first sync.
    const unknown = all.includes(name)
      ? layouts.length > 0 && !has(previous, name) && !all.includes(former) && former
      : undefined;
    if (unknown)
      columnIndex(
        all.map((each) => ({ name: each, type: "text" })),
        unknown,
        "renamedColumns",
      );
  }
  return new Map([...renamedColumns].filter((pair) => names.includes(pair[0]) && isDue(pair)));
}

/** Gives a read's columns the identities of the earlier ones that they are. `snapshot` is the one to come. */
export function identified(
  columns: readonly Column[],
  layouts: readonly Layout[],
  renames: Renames,
  snapshot: number,
): NamedColumn[] {
  const lastNamed = new Map(layouts.flatMap((layout) => layout.columns.map((column) => [column.name, column])));
  const lastOfIdentity = new Map(
    layouts.flatMap((layout) => layout.columns.map((column) => [identityOf(column), column])),
  );
  const renamedAway = new Set(renames.values());
  return columns.map((column) => {
    const { name } = column;
    const from = renames.get(name);
    const known = lastNamed.get(from ?? name);
    // A column that comes back is the one that it was, unless that one has had another name since.
    const isSame =
      known && lastOfIdentity.get(identityOf(known)) === known && (from !== undefined || !renamedAway.has(name));
    const id = isSame ? identityOf(known) : lastOfIdentity.has(name) ? `${name}#${snapshot}` : name;
    const late = known && !layouts.at(-1)?.columns.includes(known) ? { late: true as const } : {};
    const renamed = isSame
      ? [...(from === undefined ? [] : [{ from, at: snapshot, ...late }]), ...(known.renamed ?? [])]
      : [];
    return { ...column, id: id === name ? undefined : id, renamed: renamed.length > 0 ? renamed : undefined };
  });
}

/** The settings, with each former name of a column as its present one. A rule must not lapse because of a rename. */
export function followRenames(config: PipelineConfig, columns: readonly NamedColumn[]): PipelineConfig {
  const present = new Map(columns.flatMap(({ name, renamed = [] }) => renamed.map(({ from }) => [from, name])));
  if (present.size === 0) return config;
  for (const { name } of columns) present.delete(name);
  const follow = (names: string[]) => names.map((name) => present.get(name) ?? name);
  const { key, ignoreColumns, comparedColumns, hashing, gate } = config;
  const { precision } = hashing;
  return {
    ...config,
    key: key && follow(key),
    ignoreColumns: follow(ignoreColumns),
    comparedColumns: comparedColumns && follow(comparedColumns),
    hashing: {
      ...hashing,
      precision: isJsonObject(precision)
        ? Object.fromEntries(Object.entries(precision).map(([name, places]) => [present.get(name) ?? name, places]))
        : precision,
    },
    gate: {
      ...gate,
      exemptColumns: follow(gate.exemptColumns),
      rules: gate.rules.map((rule) => ({
        ...rule,
        columns: rule.columns && follow(rule.columns),
        onlyColumns: rule.onlyColumns && follow(rule.onlyColumns),
      })),
    },
  };
}
