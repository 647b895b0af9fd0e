import { counted, RowtrailError } from "../../base/index.js";
import type { PipelineConfig } from "../../config/index.js";
import {
  openSource,
  type ReadFacts,
  type ReadOptions,
  type Source,
  type TableRead,
  type Tracking,
} from "../../connectors/index.js";
import { type Column, isRowKey, isTagged, MAX_COLUMNS, namesOf } from "../../rows/index.js";
import type { TransformerStep } from "../../transformers/index.js";
import { withEras } from "../eras.js";
import type { History } from "../history.js";
import { assignSlots, type Layout, namesIn, sameLayout } from "../layouts.js";
import { ignoredColumns, rulesFor } from "./hash-rules.js";
import { chooseKey } from "./key.js";
import { createOrigins, type Origins } from "./origins.js";
import {
  configuredRenames,
  followRenames,
  identified,
  type NamedColumn,
  type Renames,
  renamesInCatalog,
  type SourceColumn,
} from "./renames.js";
import { withRowKeys } from "./row-keys.js";
import { renamesByValues } from "./same-values.js";
import { shapeRead } from "./shape.js";

/** What earlier runs know about a source. Nothing, before the first. */
export interface Earlier {
  layouts: readonly Layout[];
  sourceColumns: readonly SourceColumn[];
  snapshot: number;
  /** Without it, no rename is looked for among the values. */
  history?: History;
}

export interface Shaped {
  /** After the source transformers and declared types. The caller closes it. */
  read: TableRead;
  /** For a source whose rows have addresses. */
  origins?: Origins;
  /** How many rows the source has given. */
  rows(): number;
}

export interface SourceRead extends Shaped {
  /** As the source gave it. */
  given: TableRead;
  tracking?: Tracking;
  transformed: boolean;
  /** Does to other rows of the source what was done to `read`. */
  shape(other: Pick<TableRead, "batches" | "decoder" | "primaryKey">): Promise<Shaped>;
  /** The layout of the snapshot to come: the previous one itself, unless something changed. */
  layout: Layout;
  sourceColumns: SourceColumn[];
  /** Asked once the read has ended. */
  facts(): ReadFacts;
}

/** A source without a schema has no columns when it has no rows. That is an empty table, not a change of columns. */
function columnsOfEmpty(config: PipelineConfig, previous: Layout | undefined): Column[] {
  if (previous) return previous.columns;
  const names = new Set([...(config.key ?? []), ...config.declaredTypes.keys()]);
  return [...names].map((name) => {
    const declared = config.declaredTypes.get(name);
    return declared ? { name, type: declared.type } : { name, type: "text", inferred: true };
  });
}

/** The previous key under its present names, unless the source has taken another of its own in its place. */
function keptKey(
  earlier: Earlier,
  { read, sourceColumns }: Opened,
  columns: readonly NamedColumn[],
): string[] | undefined {
  const previous = earlier.layouts.at(-1);
  if (!previous) return undefined;
  const names = namesIn(previous.columns, columns);
  const key = previous.key.map((name) => names.get(name) ?? name);
  const primary = (all: readonly SourceColumn[]) =>
    namesOf(all.filter((column) => column.primary))
      .sort()
      .join("\0");
  const wasTheirs = primary(earlier.sourceColumns) === previous.key.toSorted().join("\0");
  const replaced = wasTheirs
    ? primary(sourceColumns) !== key.toSorted().join("\0")
    : !previous.key.every((name) => names.has(name));
  return replaced && !isRowKey(key) && primary(sourceColumns) !== "" && read.columns.length > 0 ? undefined : key;
}

async function layoutOf(
  config: PipelineConfig,
  opened: Opened,
  earlier: Earlier,
  signal: AbortSignal,
): Promise<Layout> {
  const { read } = opened;
  const previous = earlier.layouts.at(-1);
  const columns = read.columns.length > 0 ? read.columns : columnsOfEmpty(config, previous);
  if (columns.length > MAX_COLUMNS) {
    const problem = `${read.place} has ${counted(columns.length, "column")}, and the limit is ${MAX_COLUMNS}`;
    throw new RowtrailError("TOO_MANY_COLUMNS", `${problem}. Read fewer of them, or split the pipeline.`);
  }
  const settings = followRenames(config, columns);
  const key = await chooseKey(settings, { ...read, columns }, keptKey(earlier, opened, columns), signal);
  const known =
    read.columns.length > 0 ? [...columns, ...earlier.layouts.flatMap((layout) => layout.columns)] : undefined;
  const layout = {
    firstSnapshot: earlier.snapshot + 1,
    columns: assignSlots(columns, previous?.columns ?? []),
    key,
    rules: rulesFor(settings, columns, key, known),
  };
  return previous && sameLayout(previous, layout)
    ? previous
    : (withEras([...earlier.layouts, layout]).at(-1) ?? layout);
}

type How = Pick<ReadOptions, "signal" | "onFetched" | "confirming" | "since"> & { source?: Source };
type Opened = Omit<SourceRead, "layout">;

/** What is known of a renamed column, such as its inferred type, goes with it. */
function underNewNames<C extends Column>(columns: readonly C[], renames: Renames): C[] {
  const names = new Map([...renames].map(([name, former]) => [former, name]));
  return columns.map((column) => ({ ...column, name: names.get(column.name) ?? column.name }));
}

async function shaped(source: TableRead, steps: readonly TransformerStep[], options: ReadOptions): Promise<Shaped> {
  const origins = source.tracking?.addressed ? createOrigins(steps.length > 0) : undefined;
  let rows = 0;
  async function* batches() {
    for await (const batch of source.batches) {
      rows += Array.isArray(batch) ? batch.length : batch.ends.length;
      if (!Array.isArray(batch) && batch.addresses) origins?.read(batch.addresses);
      yield batch;
    }
  }
  const read = await shapeRead({ ...source, batches: batches() }, steps, options, origins?.gave);
  return { read, origins, rows: () => rows };
}

async function open(config: PipelineConfig, earlier: Earlier, how: How, renames: Renames): Promise<Opened> {
  const { source: opened = openSource(config.source), ...given } = how;
  const previous = earlier.layouts.at(-1);
  const steps = config.transformers.source;
  const key = config.key ?? previous?.key ?? config.defaultKey ?? [];
  const options: ReadOptions = {
    declared: config.declaredTypes,
    previous: underNewNames(previous?.columns ?? [], renames),
    key: namesOf(
      underNewNames(
        key.map((name) => ({ name, type: "text" })),
        renames,
      ),
    ),
    tagged: config.destination
      ? config.destination.type === "Mongodb"
      : !previous || earlier.sourceColumns.some(isTagged),
    ...given,
  };
  // Types are declared for what the transformers give. Text is the only one that can't refuse what they are given.
  const declared = new Map([...config.declaredTypes].filter(([, { type }]) => steps.length === 0 || type === "text"));
  const dated = steps.length === 0 ? config.datedColumns : [];
  const source = await opened.read({
    ...options,
    declared,
    dated,
    previous: underNewNames(earlier.sourceColumns, renames),
  });
  const primary = source.primaryKey ?? config.defaultKey;
  const noted = source.columns.map((column, at): SourceColumn => {
    const place = source.places?.[at];
    return { ...column, ...(place && { place }), ...(primary?.includes(column.name) && { primary: true }) };
  });
  const shape = (other: Partial<TableRead>) =>
    shaped({ ...source, ...other, close: () => source.close() }, steps, options);
  return {
    ...(await shape({})),
    given: source,
    tracking: source.tracking,
    transformed: steps.length > 0,
    shape,
    sourceColumns: noted.length > 0 ? noted : [...earlier.sourceColumns],
    facts: () => source.facts?.() ?? {},
  };
}

/** `spent` says that the source has to be opened again. */
async function findRenames(config: PipelineConfig, earlier: Earlier, { read, sourceColumns }: Opened) {
  const { layouts, snapshot, history } = earlier;
  const [names, before] = [namesOf(read.columns), namesOf(layouts.at(-1)?.columns ?? [])];
  const catalog = renamesInCatalog(earlier.sourceColumns, sourceColumns);
  const configured = configuredRenames(config, layouts, names);
  const listed = [...(catalog ?? [])].filter(([name, former]) => names.includes(name) && before.includes(former));
  const known = new Map([...listed.filter(([, former]) => ![...configured.values()].includes(former)), ...configured]);
  const isSure = catalog !== undefined && config.transformers.source.length === 0;
  const columns = identified(read.columns, layouts, known, snapshot + 1);
  const guessed = history && snapshot > 0 && !isSure ? await renamesByValues(history, read, columns) : undefined;
  const spent = guessed !== undefined || columns.some(({ name, inferred }) => inferred && known.has(name));
  return { renames: new Map([...known, ...(guessed ?? [])]), spent };
}

/** Starts the read of a run, and settles its columns, key and hashing rules. */
export async function readSource(config: PipelineConfig, earlier: Earlier, how: How): Promise<SourceRead> {
  const { layouts, snapshot } = earlier;
  let opened = await open(config, earlier, how, new Map());
  const layout = layouts.at(-1);
  if (layout && opened.tracking?.untouched && !how.since?.checking) return { ...opened, layout };
  try {
    const { renames, spent } = await findRenames(config, earlier, opened);
    if (spent) {
      await opened.read.close();
      opened = await open(config, earlier, how, renames);
    }
    const columns = identified(opened.read.columns, layouts, renames, snapshot + 1);
    const named = { ...opened.read, columns, close: () => opened.read.close() };
    const keyless = isRowKey(config.key ?? layouts.at(-1)?.key ?? config.defaultKey);
    const read = keyless ? withRowKeys(named, ignoredColumns(followRenames(config, columns), columns)) : named;
    return { ...opened, read, layout: await layoutOf(config, { ...opened, read }, earlier, how.signal) };
  } catch (error) {
    await opened.read.close();
    throw error;
  }
}
