import { setImmediate } from "node:timers/promises";
import type { ColumnChunk, SchemaTree } from "hyparquet";
import { quote } from "../../base/index.js";
import type { Cell, ColumnType, Row } from "../../rows/index.js";
import { rowBatcher } from "../batches.js";
import { bytesOf, type Input } from "../files/input.js";
import { asDamage, type Footer } from "./footer.js";
import { isRepeated, type Leaf, leafPaths, nestedReader } from "./nested.js";
import { type Chunk, cursorOn } from "./pages.js";
import { kindOf } from "./values.js";

/** A column of a file. */
export interface Field {
  node: SchemaTree;
  name: string;
  type: ColumnType | undefined;
  asText: boolean;
}

const isNested = (node: SchemaTree) => !node.element.type || node.children.length > 0 || isRepeated(node);

export function fieldOf(node: SchemaTree, name: string, declared: ColumnType | undefined): Field {
  const asText = declared === "text";
  return { node, name, asText, type: isNested(node) ? "json" : kindOf(node.element, asText).type };
}

async function loadChunk(input: Input, { meta_data: metadata }: ColumnChunk): Promise<Chunk> {
  const start = Number(metadata?.dictionary_page_offset || metadata?.data_page_offset);
  const end = start + Number(metadata?.total_compressed_size);
  if (!metadata || !(start >= 0 && start <= end && end <= input.size))
    throw asDamage(input.place, "a column lies outside the file");
  return { metadata, bytes: await bytesOf(input, start, end) };
}

/** Takes the field's chunks off the front of `chunks`. */
function openField(place: string, schema: SchemaTree, { node, name, asText }: Field, chunks: Chunk[]) {
  const leaves = new Map<SchemaTree, Leaf>();
  for (const path of leafPaths(node)) {
    const [leaf = node, chunk] = [path.at(-1), chunks.shift()];
    const kind = kindOf(leaf.element, asText);
    if (chunk) leaves.set(leaf, { cursor: cursorOn(chunk, [schema, ...path], kind), type: kind.type });
  }
  const next = (!isNested(node) && leaves.get(node)?.cursor.take) || nestedReader(node, leaves);
  return (isLast: boolean): Cell => {
    try {
      const cell = next();
      if (isLast && [...leaves.values()].some(({ cursor }) => !cursor.ended()))
        throw new Error("it has more values than the file has rows");
      return cell;
    } catch (error) {
      throw asDamage(`${place}, column ${quote(name)}`, error);
    }
  };
}

/** Memory holds one row group as it is stored, and one unpacked page of each column. */
export async function* rowBatches(
  input: Input,
  { schema, groups }: Footer,
  fields: Field[],
  signal: AbortSignal,
): AsyncGenerator<Row[]> {
  const batcher = rowBatcher();
  for (const group of groups.filter(({ num_rows }) => num_rows > 0)) {
    const chunks: Chunk[] = [];
    for (const column of group.columns) chunks.push(await loadChunk(input, column));
    const readers = fields.map((field) => openField(input.place, schema, field, chunks));
    for (let left = Number(group.num_rows); left > 0; left--) {
      const full = batcher.add(readers.map((read) => read(left === 1)));
      if (!full) continue;
      yield full;
      // Decoding blocks, so timers, such as the lease's, get their turn here.
      await setImmediate();
      signal.throwIfAborted();
    }
  }
  await input.assertUnchanged();
  const rest = batcher.rest();
  if (rest.length > 0) yield rest;
}
