import { quote, suggest } from "../../base/index.js";
import { tryJson } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import { type Expectations, foldName } from "../untyped/names.js";

/** An array inside the object that is the whole file, and inside no other array. */
export interface List {
  /** The members that lead to it, with points between them. */
  path: string;
  /** Its bytes, in the file's text as UTF-8. */
  start: number;
  end: number;
  holds?: "objects" | "values" | "nothing";
  /** Some of its objects have a member that the key names. */
  keyed: boolean;
}

interface Outline {
  lists: List[];
  /** The object itself has a member that the key names. */
  keyed: boolean;
}

const [QUOTE, BACKSLASH, COLON, SPACE] = [0x22, 0x5c, 0x3a, 0x20];
const [OPEN, CLOSE, OPEN_LIST, CLOSE_LIST] = [0x7b, 0x7d, 0x5b, 0x5d];
const MAX_NAME_BYTES = 1024;
const MAX_LISTS = 10_000;

/** Finds the lists in a file that is one object, of any size. Undefined as soon as the file proves to be anything else. */
async function outlineOf(blocks: AsyncIterable<Buffer>, isKey: (name: string) => boolean) {
  const outline: Outline = { lists: [], keyed: false };
  const path: string[] = [];
  const name = Buffer.alloc(MAX_NAME_BYTES);
  let [position, depth, nameLength] = [0, 0, 0];
  let [inString, escaped, closed] = [false, false, false];
  let list: List | undefined;
  const lastName = () => String(tryJson(`"${name.toString("utf8", 0, nameLength)}"`) ?? "");

  function stringByte(byte: number): void {
    if (byte === QUOTE && !escaped) inString = false;
    else if (nameLength < MAX_NAME_BYTES) name[nameLength++] = byte;
    escaped = byte === BACKSLASH && !escaped;
  }

  function listByte(open: List, byte: number): void {
    open.holds ??= byte === OPEN ? "objects" : byte === CLOSE_LIST ? "nothing" : "values";
    if (byte === OPEN || byte === OPEN_LIST) depth++;
    else if (byte === CLOSE || byte === CLOSE_LIST) depth--;
    else if (byte === COLON && depth === 2 && position - open.start < 65_536) open.keyed ||= isKey(lastName());
    if (depth > 0) return;
    if (outline.lists.length < MAX_LISTS) outline.lists.push({ ...open, end: position + 1 });
    list = undefined;
  }

  function objectByte(byte: number): void {
    if (byte === OPEN) path.push("");
    else if (byte === CLOSE) closed = path.pop() !== undefined && path.length === 0;
    else if (byte === COLON) {
      path[path.length - 1] = lastName();
      outline.keyed ||= path.length === 1 && isKey(lastName());
    } else if (byte === OPEN_LIST) [list, depth] = [{ path: path.join("."), start: position, end: 0, keyed: false }, 1];
  }

  for await (const block of blocks) {
    for (let at = 0; at < block.length; at++, position++) {
      const byte = block[at] ?? 0;
      if (inString) stringByte(byte);
      else if (byte > SPACE) {
        if (closed || (path.length === 0 && byte !== OPEN)) return undefined;
        if (byte === QUOTE) [inString, nameLength] = [true, 0];
        if (list) listByte(list, byte);
        else objectByte(byte);
      }
    }
  }
  return path.length > 0 ? "cut off" : closed ? outline : undefined;
}

/** A column, with the list that its last read found it in. */
export type Listed = { items?: string };

function onlyList(place: string, { lists, keyed }: Outline, { previous }: Expectations): List | undefined {
  const { items: last }: Listed = (previous[0] as Listed | undefined) ?? {};
  const filled = lists.filter(({ holds }) => holds === "objects");
  const isColumn = ({ path }: List) =>
    previous.some(({ name }) => foldName(name) === foldName(path.split(".")[0] ?? ""));
  // An object that has the key, or the last run's columns, is a row, unless a new list in it has the key too.
  const mayBeRow = !last && (keyed || lists.some(isColumn));
  if (mayBeRow && !filled.some((list) => list.keyed && !(keyed && isColumn(list)))) return undefined;
  const empty = lists.filter(({ holds }) => holds === "nothing");
  // A day without rows doesn't make a list of warnings the table.
  const emptied = empty.find(({ path }) => path === last);
  if (emptied) return emptied;
  const candidates = filled.length > 0 || last ? filled : empty;
  const [first, second] = candidates;
  if (!first || (!second && (!keyed || first.path === last))) return first;
  const names = candidates.slice(0, 10).map(({ path }) => quote(path));
  throw badFile(
    `${place} is one object, and its rows may be in ${names.join(" or ")}. Name the list under connection, as in \`items: ${first.path}\`, or put the object in [ ] if it is one row.`,
  );
}

/** The list that holds the rows of a file that is one object. Undefined if the file's own objects are the rows. */
export async function findList(
  place: string,
  blocks: AsyncIterable<Buffer>,
  items: string | undefined,
  expectations: Expectations,
): Promise<List | undefined> {
  const key = expectations.key.length > 0 ? expectations.key.map(foldName) : ["id"];
  const isKey = (name: string) => key.includes(foldName(name));
  const outline = await outlineOf(blocks, isKey);
  if (outline === "cut off")
    throw badFile(`${place}: its first object never ends. The file may be cut off: save it again.`);
  if (items === undefined) return outline && onlyList(place, outline, expectations);
  if (!outline) throw badFile(`${place} isn't one object, so it has no ${quote(items)}. Remove connection.items.`);
  const [named, twin] = outline.lists.filter(({ path }) => path === items);
  if (twin) throw badFile(`${place} has ${quote(items)} twice. Correct the file.`);
  if (named) return named;
  const paths = outline.lists.map(({ path }) => path);
  throw badFile(`${place} has no list at ${quote(items)}, which connection.items names. ${suggest(items, paths)}`);
}

/** The text of a list, after spaces that keep it on its line. */
export async function* onlyListed(blocks: AsyncIterable<Buffer>, { start, end }: List): AsyncGenerator<Buffer> {
  let position = 0;
  for await (const block of blocks) {
    const from = Math.max(0, start - position);
    if (from > 0) yield Buffer.from(block.toString("latin1", 0, from).replace(/[^\r\n]+/g, " "));
    if (position < end) yield block.subarray(from, end - position);
    position += block.length;
  }
}
