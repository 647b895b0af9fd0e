import { quote, RowtrailError, within } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import type { Destination, WriteBatch } from "../connectors/index.js";
import type { Layout } from "../history/index.js";
import {
  type Column,
  columnIndex,
  convertCell,
  equalityColumns,
  exactForm,
  isRowKey,
  isTagged,
  namesOf,
  ROW_KEY,
  type Row,
  rowConverter,
} from "../rows/index.js";
import { compileTransform, type TracedColumn, type Transform, withoutTags } from "../transformers/index.js";

/**
 * Turns a snapshot's rows into what the destination is given, through the insertion and deletion transformers.
 * Some of those remember the rows they have seen, so each pass over the rows needs a writer of its own.
 */
export interface Writer {
  columns: Column[];
  /** The written columns that address a row. */
  key: string[];
  /** As in WriteShape. Only `add` gives rows with their numbers. */
  keyless?: boolean;
  /** What delivery writes for a row: usually one row, and none if a filter drops it. */
  written(row: Row): Row[];
  /** The same for an earlier state of a row. */
  wrote(row: Row): Row[];
  /** Whether a filter in the insertion transformers dropped this earlier state of a row. */
  dropped(row: Row): boolean;
  /** Whether a filter in the deletion transformers keeps this row from being deleted. */
  spares(row: Row): boolean;
  /** The name that a snapshot's column is written under, if it is written. */
  writtenName(name: string): string | undefined;
  /** An update can give a row another address. Otherwise `add` has no use for an update's before. */
  addressCanChange: boolean;
  /** Adds what one change takes to a batch. */
  add(batch: WriteBatch, before: Row | null, after: Row | null): void;
}

type Steps = Pick<PipelineConfig, "transformers">;

async function compileFor(
  hook: "insertion" | "deletion",
  config: Steps,
  layout: Layout,
  { takesTags }: Destination,
): Promise<Transform> {
  const columns = layout.columns.map(({ slot: _slot, id: _id, renamed: _renamed, ...column }) => column);
  try {
    const transform = await compileTransform(config.transformers[hook], columns);
    // A snapshot may be from before the pipeline had this destination.
    return takesTags ? transform : withoutTags(transform);
  } catch (error) {
    throw within(`${hook}Transformers`, error);
  }
}

/** Takes the address columns out of rows of `from`, where they have the given names. */
function addressPicker(
  from: readonly Column[],
  names: readonly string[],
  address: readonly Column[],
): (row: Row) => Row {
  const picks = address.map((column, at) => {
    const index = columnIndex(from, names[at] ?? column.name, "After deletionTransformers, the destination's key");
    return (row: Row) => convertCell(row[index] ?? null, from[index]?.type ?? column.type, column);
  });
  return (row) => picks.map((pick) => pick(row));
}

/** A row that is written under another key, with nothing to turn it back, would be a stranger to every reconcile. */
function keyChecker(
  config: Steps,
  layout: Layout,
  traced: readonly TracedColumn[],
  names: ReadonlyMap<string, string>,
): (row: Row, written: Row) => void {
  const edited = layout.columns.flatMap((column, index) => {
    const at = traced.findIndex(({ name }) => name === names.get(column.name));
    const result = traced[at];
    const unchecked = config.transformers.destination.length > 0 || !layout.key.includes(column.name);
    return unchecked || !result || result.intact ? [] : [{ column, index, at, type: result.type }];
  });
  return (row, written) => {
    for (const { column, index, at, type } of edited) {
      const [given, back] = [row[index] ?? "", convertCell(written[at] ?? null, type, column) ?? ""];
      if (exactForm(column.type, given) === exactForm(column.type, back)) continue;
      throw new RowtrailError(
        "BAD_TRANSFORMER",
        `insertionTransformers turn the key column ${quote(column.name)} into ${quote(back)}, so the row couldn't be found again. ` +
          "Move that step to sourceTransformers, or undo it in destinationTransformers.",
      );
    }
  };
}

async function keyedWriter(config: Steps, destination: Destination, layout: Layout): Promise<Writer> {
  const insertion = await compileFor("insertion", config, layout, destination);
  const earlierInsertion = await compileFor("insertion", config, layout, destination);
  const deletion = await compileFor("deletion", config, layout, destination);
  const { columns, traced } = insertion;
  const names = new Map([
    ...traced.flatMap(({ name, origin }) => (origin === undefined ? [[name, name] as const] : [])),
    ...traced.flatMap(({ name, origin }) => (origin === undefined ? [] : [[origin, name] as const])),
  ]);
  const keyName = (name: string) => {
    const written = names.get(name);
    if (written !== undefined) return written;
    const advice = "Keep it, or set the destination's uniqueColumns to written columns that identify a row.";
    throw new RowtrailError("BAD_TRANSFORMER", `insertionTransformers drop the key column ${quote(name)}. ${advice}`);
  };
  const { uniqueColumns = [] } = destination;
  const addressable = uniqueColumns.length > 0 && uniqueColumns.every((name) => namesOf(columns).includes(name));
  const key = addressable ? uniqueColumns : layout.key.map(keyName);
  const address = key.flatMap((name) => traced.filter((column) => column.name === name));
  const origins = address.map(({ name, origin }) => origin ?? name);
  const intact = address.every((column) => column.intact);

  const written = (row: Row) => insertion.apply([row]);
  const addressOfWritten = addressPicker(columns, key, address);
  function deletedAddresses(): (row: Row) => Row[] {
    if (config.transformers.deletion.length === 0 && !intact)
      return (row) => earlierInsertion.apply([row]).map(addressOfWritten);
    const present = namesOf(deletion.columns);
    const pick = addressPicker(
      deletion.columns,
      key.every((name) => present.includes(name)) && config.transformers.deletion.length > 0 ? key : origins,
      address,
    );
    return (row) => deletion.apply([row]).map(pick);
  }
  const addressesOf = deletedAddresses();
  // A row as it was found is planned by the pipeline's key, though its layout's key is the address.
  const addressCanChange =
    !intact ||
    address.some(isTagged) ||
    layout.firstSnapshot === 0 ||
    origins.some((name) => !layout.key.includes(name));

  const requireSameKey = keyChecker(config, layout, traced, names);

  function add(batch: WriteBatch, before: Row | null, after: Row | null): void {
    const upserts = after ? written(after) : [];
    for (const row of upserts) {
      if (after) requireSameKey(after, row);
      batch.upserts.push(row);
    }
    if (!before || (after && (!addressCanChange || upserts.length === 0))) return;
    // An update that gives a row another address would otherwise leave the old row behind.
    const staying = new Set(upserts.map((row) => JSON.stringify(addressOfWritten(row))));
    for (const old of addressesOf(before)) if (!staying.has(JSON.stringify(old))) batch.deletes.push(old);
  }

  const spares = (row: Row) => deletion.apply([row]).length === 0;
  const wrote = (row: Row) => earlierInsertion.apply([row]);
  const dropped = (row: Row) => wrote(row).length === 0;
  return {
    columns,
    key,
    written,
    wrote,
    dropped,
    spares,
    addressCanChange,
    writtenName: (name) => names.get(name),
    add,
  };
}

/** The destination gets no hash. It finds a row by its values, and is told which of several equal ones is meant. */
async function keylessWriter(config: Steps, destination: Destination, layout: Layout): Promise<Writer> {
  if (destination.marked || destination.emptyAsNull) {
    const fault =
      "A table without a key can't have soft_delete or replace_empty_strings, since its rows are found by their values";
    throw new RowtrailError("NO_KEY", `${fault}. Set "key" for it, or leave that setting out.`);
  }
  const columns = layout.columns.filter(({ name }) => !ROW_KEY.includes(name));
  const key = namesOf(equalityColumns(columns, layout.rules.ignored));
  const writer = await keyedWriter(config, destination, { ...layout, columns, key });
  const own = rowConverter(layout.columns, columns);
  const copyAt = namesOf(layout.columns).indexOf(ROW_KEY.at(-1) ?? "");
  return {
    ...writer,
    keyless: true,
    written: (row) => writer.written(own(row)),
    wrote: (row) => writer.wrote(own(row)),
    dropped: (row) => writer.dropped(own(row)),
    spares: (row) => writer.spares(own(row)),
    addressCanChange: false,
    add(batch, before, after) {
      const part: WriteBatch = { upserts: [], deletes: [] };
      writer.add(part, after ? null : before && own(before), after && own(after));
      const copy = (after ?? before)?.[copyAt] ?? null;
      for (const row of part.upserts) batch.upserts.push([...row, copy]);
      for (const row of part.deletes) batch.deletes.push([...row, copy]);
    },
  };
}

export function createWriter(config: Steps, destination: Destination, layout: Layout): Promise<Writer> {
  return (isRowKey(layout.key) ? keylessWriter : keyedWriter)(config, destination, layout);
}
