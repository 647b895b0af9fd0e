import type { SchemaTree } from "hyparquet";
import { type Cell, type ColumnType, fits } from "../../rows/index.js";
import type { Cursor } from "./pages.js";

// Structs, lists and maps become JSON text straight from their leaves, so that every number keeps its digits.

export interface Leaf {
  cursor: Cursor;
  type: ColumnType | undefined;
}

export const isRepeated = ({ element }: SchemaTree) => element.repetition_type === "REPEATED";

/** The way from a field to each field under it that holds values, in the order of the file's chunks. */
export function leafPaths(node: SchemaTree): SchemaTree[][] {
  return node.element.type && node.children.length === 0
    ? [[node]]
    : node.children.flatMap(leafPaths).map((path) => [node, ...path]);
}

function leafJson({ cursor, type }: Leaf): string {
  const cell = cursor.take();
  if (cell === null) return "null";
  const bare =
    type === "float"
      ? Number.isFinite(Number(cell))
      : type === "integer" || type === "decimal" || type === "boolean" || (type === "json" && fits(type, cell));
  return bare ? cell : JSON.stringify(cell);
}

/** The repeated field that holds a list's or a map's entries. */
function entriesOf(node: SchemaTree, ...annotations: string[]): SchemaTree | undefined {
  const { logical_type, converted_type } = node.element;
  const [entries, other] = node.children;
  const annotated = annotations.includes(logical_type?.type ?? converted_type ?? "");
  return annotated && entries && !other && isRepeated(entries) ? entries : undefined;
}

/** Older writers repeat the item itself. These are the format's rules for telling that from a wrapper around it. */
function wrappedItem(list: SchemaTree, { element, children: [item, other] }: SchemaTree): SchemaTree | undefined {
  const isItem = other || !item || isRepeated(item) || ["array", `${list.element.name}_tuple`].includes(element.name);
  return isItem ? undefined : item;
}

type Reader = () => string;

/** The numbers of optional or repeated fields, and of repeated ones, down to a field. */
interface Depth {
  definition: number;
  repetition: number;
}

/** Gives a nested column's next cell. */
export function nestedReader(column: SchemaTree, leaves: ReadonlyMap<SchemaTree, Leaf>): () => Cell {
  const leavesOf = (node: SchemaTree) => leafPaths(node).flatMap((path) => leaves.get(path.at(-1) ?? node) ?? []);

  /** An absent field has one entry in each leaf under it. */
  function skipper(node: SchemaTree, { definition }: Depth): () => boolean {
    const cursors = leavesOf(node).map(({ cursor }) => cursor);
    return () => {
      if ((cursors[0]?.definition() ?? definition) >= definition) return false;
      for (const cursor of cursors) cursor.take();
      return true;
    };
  }

  function repeated(node: SchemaTree, above: Depth, [open, close]: string, readerAt: (depth: Depth) => Reader): Reader {
    const depth = { definition: above.definition + 1, repetition: above.repetition + 1 };
    const [skipped, read, [first]] = [skipper(node, depth), readerAt(depth), leavesOf(node)];
    return () => {
      if (skipped()) return `${open}${close}`;
      const items = [read()];
      while (first?.cursor.repetition() === depth.repetition) items.push(read());
      return `${open}${items.join(",")}${close}`;
    };
  }

  function member(key: SchemaTree, value: SchemaTree | undefined, depth: Depth): Reader {
    const [readKey, readValue] = [field(key, depth), value ? field(value, depth) : () => "null"];
    return () => {
      const name = readKey();
      return `${name.startsWith('"') ? name : JSON.stringify(name)}:${readValue()}`;
    };
  }

  function content(node: SchemaTree, depth: Depth): Reader {
    const leaf = leaves.get(node);
    if (leaf) return () => leafJson(leaf);
    const items = entriesOf(node, "LIST");
    if (items) {
      const item = wrappedItem(node, items);
      return repeated(items, depth, "[]", (inside) => (item ? field(item, inside) : content(items, inside)));
    }
    const pairs = entriesOf(node, "MAP", "MAP_KEY_VALUE");
    const [key, value, more] = pairs?.children ?? [];
    if (pairs && key && !more) return repeated(pairs, depth, "{}", (inside) => member(key, value, inside));
    const members = node.children.map((child) => [JSON.stringify(child.element.name), field(child, depth)] as const);
    return () => `{${members.map(([name, read]) => `${name}:${read()}`).join(",")}}`;
  }

  function field(node: SchemaTree, above: Depth): Reader {
    if (isRepeated(node)) return repeated(node, above, "[]", (inside) => content(node, inside));
    if (node.element.repetition_type === "REQUIRED") return content(node, above);
    const depth = { ...above, definition: above.definition + 1 };
    const [skipped, read] = [skipper(node, depth), content(node, depth)];
    return () => (skipped() ? "null" : read());
  }

  const read = field(column, { definition: 0, repetition: 0 });
  return () => {
    const json = read();
    return json === "null" ? null : json;
  };
}
