import { counted, RowtrailError } from "../../base/index.js";
import type { PipelineConfig } from "../../config/index.js";
import { openSource, type ReadFacts, type ReadOptions, type Source, type TableRead } from "../../connectors/index.js";
import { type Column, isRowKey, MAX_COLUMNS } from "../../rows/index.js";
import { assignSlots, type Layout, sameLayout } from "../layouts.js";
import { ignoredColumns, rulesFor } from "./hash-rules.js";
import { chooseKey } from "./key.js";
import { withRowKeys } from "./row-keys.js";
import { shapeRead } from "./shape.js";

/** What earlier runs know about a source. Nothing, before the first. */
export interface Earlier {
  layouts: readonly Layout[];
  sourceColumns: readonly Column[];
  snapshot: number;
}

export interface SourceRead {
  /** After the source transformers and declared types. The caller closes it. */
  read: TableRead;
  /** The layout of the snapshot to come: the previous one itself, unless something changed. */
  layout: Layout;
  sourceColumns: Column[];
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

async function layoutOf(
  config: PipelineConfig,
  read: TableRead,
  earlier: Earlier,
  signal: AbortSignal,
): Promise<Layout> {
  const previous = earlier.layouts.at(-1);
  const columns = read.columns.length > 0 ? read.columns : columnsOfEmpty(config, previous);
  if (columns.length > MAX_COLUMNS) {
    const problem = `${read.place} has ${counted(columns.length, "column")}, and the limit is ${MAX_COLUMNS}`;
    throw new RowtrailError("TOO_MANY_COLUMNS", `${problem}. Read fewer of them, or split the pipeline.`);
  }
  const key = await chooseKey(config, { ...read, columns }, previous?.key, signal);
  const known =
    read.columns.length > 0 ? [...columns, ...earlier.layouts.flatMap((layout) => layout.columns)] : undefined;
  const layout = {
    firstSnapshot: earlier.snapshot + 1,
    columns: assignSlots(columns, previous?.columns ?? []),
    key,
    rules: rulesFor(config, columns, key, known),
  };
  return previous && sameLayout(previous, layout) ? previous : layout;
}

/** Starts the one read of a run, and settles its columns, key and hashing rules. */
export async function readSource(
  config: PipelineConfig,
  earlier: Earlier,
  how: Pick<ReadOptions, "signal" | "onFetched" | "confirming"> & { source?: Source },
): Promise<SourceRead> {
  const { source: opened = openSource(config.source), ...given } = how;
  const previous = earlier.layouts.at(-1);
  const steps = config.transformers.source;
  const options: ReadOptions = {
    declared: config.declaredTypes,
    previous: previous?.columns ?? [],
    key: config.key ?? previous?.key ?? config.defaultKey ?? [],
    ...given,
  };
  // Types are declared for what the transformers give. Text is the only one that can't refuse what they are given.
  const declared = new Map([...config.declaredTypes].filter(([, { type }]) => steps.length === 0 || type === "text"));
  const dated = steps.length === 0 ? config.datedColumns : [];
  const source = await opened.read({ ...options, declared, dated, previous: earlier.sourceColumns });
  const sourceColumns = source.columns.length > 0 ? source.columns : [...earlier.sourceColumns];
  const shaped = await shapeRead(source, steps, options);
  try {
    const read = isRowKey(options.key) ? withRowKeys(shaped, ignoredColumns(config, shaped.columns)) : shaped;
    const facts = () => source.facts?.() ?? {};
    return { read, sourceColumns, facts, layout: await layoutOf(config, read, earlier, how.signal) };
  } catch (error) {
    await shaped.close();
    throw error;
  }
}
