// How an element becomes a row: a column for each attribute and child, and dotted names for what lies deeper.
import { quote } from "../../base/index.js";
import type { Cell, Json } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import { childrenOf, isDeclaration, localOf, type Name, prefixOf, type XmlElement } from "./elements.js";
import { unescapeUnits } from "./names.js";

const XSI = "http://www.w3.org/2001/XMLSchema-instance";

/** Where a row has a column's value. */
export interface Field {
  /** From the row down to the element that has the text or the attribute. */
  path: XmlElement[];
  attribute?: Name;
  /** For a column that takes elements whole: all of them. The first ends `path`. */
  list?: XmlElement[];
  /** Its own text is the value, also of an element that has more. */
  text: Cell;
}

function attributeName({ scope }: XmlElement, name: string): Name {
  return { name, uri: (name.includes(":") && scope.get(prefixOf(name))) || "" };
}

/** The attributes that are data, and don't just tell a parser how to read it. The xsi:type of a row says what it is. */
export function dataAttributes(element: XmlElement, isRow = false): Name[] {
  const names = Object.keys(element.attributes).filter((name) => !isDeclaration(name) && name !== "xml:space");
  return names
    .map((name) => attributeName(element, name))
    .filter(({ name, uri }) => uri !== XSI || (isRow && localOf(name) === "type"));
}

export const nilOf = (element: XmlElement) =>
  Object.keys(element.attributes).find((name) => localOf(name) === "nil" && attributeName(element, name).uri === XSI);

export const isPlain = (element: XmlElement) => childrenOf(element).length + dataAttributes(element).length === 0;

/** An empty element is NULL, as in V1, unless it says that its white space counts. */
function textOf(element: XmlElement, hasChildren: boolean): Cell {
  if (hasChildren) return element.text.trim() || null;
  return element.text || (element.attributes["xml:space"] === "preserve" && !nilOf(element) ? "" : null);
}

const nameOf = ({ name }: Name) => unescapeUnits(localOf(name));

/** What one row has shown of a field, and so holds for all. */
export interface Naming {
  /** The fields that take their elements whole. */
  lists: Set<string>;
  /** Those that keep their prefix or their "@". */
  marked: Set<string>;
}

const isMarked = (name: string) => /[:@]/.test(name);

export const namingOf = (lists: Iterable<string>, known: readonly string[]): Naming => ({
  lists: new Set(lists),
  marked: new Set(known.filter(isMarked)),
});

/** Adds what the rows have shown. True if they have to be read again for that. */
export function learn({ lists, marked }: Naming, seen: ReadonlyMap<string, Seen>): boolean {
  const before = lists.size + marked.size;
  for (const [name, { repeats }] of seen) {
    if (repeats) lists.add(name);
    if (isMarked(name)) marked.add(name);
  }
  return lists.size + marked.size > before;
}

/** Names go without their prefix, unless only that tells two apart, or `keepsPrefix` says so. */
function byName<T extends Name>(all: readonly T[], keepsPrefix?: (name: string) => boolean): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  const add = (name: string, each: T) => groups.get(name)?.push(each) ?? groups.set(name, [each]);
  for (const each of all)
    add(
      each.name.includes(":") && keepsPrefix?.(unescapeUnits(each.name)) ? unescapeUnits(each.name) : nameOf(each),
      each,
    );
  if (groups.size === all.length) return groups;
  for (const [name, group] of [...groups]) {
    if (group.every(({ uri }) => uri === group[0]?.uri)) continue;
    groups.delete(name);
    for (const each of group) add(unescapeUnits(each.name), each);
  }
  return groups;
}

/** An element inside a list: its text, or else an object with "@attribute", "child" and "#text". */
export function jsonOf(element: XmlElement): Json {
  const children = byName(childrenOf(element));
  const text = textOf(element, children.size > 0);
  if (isPlain(element)) return text;
  return Object.fromEntries([
    ...[...byName(dataAttributes(element))].map(([name, [each]]) => [`@${name}`, element.attributes[each?.name ?? ""]]),
    ...[...children].map(([name, [first, ...more]]) => [
      name,
      first && (more.length > 0 ? [first, ...more].map(jsonOf) : jsonOf(first)),
    ]),
    ...(text === null ? [] : [["#text", text]]),
  ]);
}

/** An element that comes several times is one field, and so is one that `lists` names. */
export function fieldsOf(row: XmlElement, { lists, marked }: Naming): Map<string, Field> {
  const fields = new Map<string, Field>();
  function add(name: string, field: Field): void {
    if (fields.has(name)) throw badFile(`the row has two values for the column ${quote(name)}. Rename one.`);
    fields.set(name, field);
  }
  function visit(element: XmlElement, path: XmlElement[], own: string | undefined): void {
    const start = own === undefined ? "" : `${own}.`;
    const keepsPrefix = (name: string) =>
      marked.has(start + name) || [...marked].some((each) => each.startsWith(`${start}${name}.`));
    const children = byName(childrenOf(element), keepsPrefix);
    const text = textOf(element, children.size > 0);
    if (text !== null && (own !== undefined || text.trim() !== "")) add(own ?? nameOf(element), { path, text });
    else if (own !== undefined && children.size === 0) add(own, { path, text });
    for (const [name, [attribute]] of byName(dataAttributes(element, own === undefined), keepsPrefix)) {
      const text = element.attributes[attribute?.name ?? ""] ?? "";
      add(`${start}${children.has(name) || marked.has(`${start}@${name}`) ? "@" : ""}${name}`, {
        path,
        attribute,
        text,
      });
    }
    for (const [name, list] of children) {
      const [first = element] = list;
      if (list.length === 1 && !lists.has(start + name)) visit(first, [...path, first], start + name);
      else add(start + name, { path: [...path, first], list, text: textOf(first, false) });
    }
  }
  visit(row, [row], undefined);
  return fields;
}

/** What a file's rows have shown of one column. */
export interface Seen {
  /** How many rows have it, and whether any has a value. */
  count: number;
  filled: boolean;
  repeats: boolean;
}

export function noteField(seen: Seen | undefined, { text, list }: Field): Seen {
  const noted = seen ?? { count: 0, filled: false, repeats: false };
  noted.count++;
  noted.filled ||= text !== null || list !== undefined;
  noted.repeats ||= (list?.length ?? 0) > 1;
  return noted;
}

/** The columns among the names seen. An element that only ever holds others is none, even if some row has it empty. */
export function columnNames(seen: ReadonlyMap<string, Seen>, known: readonly string[]): string[] {
  const names = [...seen.keys()];
  const isWrapper = (name: string) => !known.includes(name) && names.some((other) => other.startsWith(`${name}.`));
  return names.filter((name) => seen.get(name)?.filled || !isWrapper(name));
}
