// Puts values into a row's element, and leaves the rest of it as it is.
import { type Cell, isJsonObject, type Json } from "../../rows/index.js";
import {
  childFor,
  childrenOf,
  declarationFor,
  elementIn,
  type Name,
  nameLike,
  newElement,
  setAttribute,
  setText,
  type XmlElement,
} from "./elements.js";
import { dataAttributes, type Field, isPlain, nilOf } from "./fields.js";

/** Where a file has a column, in any row: below these elements, and there in an attribute or in the text. */
export interface Place {
  path: Name[];
  attribute?: Name;
}

/** The white space before a row, and what each level inside it adds to that, unless a row is one line. */
export interface Indent {
  row: string;
  level: string | undefined;
}

const gapAt = ({ row, level }: Indent, depth: number) => (level === undefined ? "" : row + level.repeat(depth));

export const placeOf = ({ path, attribute }: Field): Place => ({
  path: path.slice(1).map(({ name, uri }) => ({ name, uri })),
  attribute,
});

const isSpace = (part: XmlElement | string | undefined) => typeof part === "string" && part.trim() === "";

export function append(parent: XmlElement, child: XmlElement, indent: Indent, depth: number): XmlElement {
  const { content } = parent;
  const [outer, inner] = [gapAt(indent, depth), gapAt(indent, depth + 1)];
  if (content.length === 0) content.push(outer);
  content.splice(isSpace(content.at(-1)) ? -1 : content.length, 0, inner, child);
  return child;
}

function remove({ content }: XmlElement, child: XmlElement): void {
  const at = content.indexOf(child);
  if (isSpace(content[at - 1])) content.splice(at - 1, 2);
  else content.splice(at, 1);
}

/** Makes the elements that are missing on the way. */
export function reach(row: XmlElement, { path, attribute }: Place, indent: Indent): Field {
  const elements = [row];
  let parent = row;
  for (const [depth, step] of path.entries()) {
    const wanted = newElement(parent.scope, step);
    const found = childrenOf(parent, wanted.local).find(({ uri }) => uri === wanted.uri);
    parent = found ?? append(parent, wanted, indent, depth);
    elements.push(parent);
  }
  return { path: elements, attribute, text: null };
}

function setOwnText(element: XmlElement, cell: Cell): void {
  setText(element, cell ?? "");
  const nil = nilOf(element);
  if (nil && cell !== null) setAttribute(element, nil, undefined);
  if (!cell) setAttribute(element, "xml:space", cell === "" ? "preserve" : undefined);
}

/** Leaves a list's first element, with nothing in it. */
function empty({ path, list = [] }: Field): void {
  const [[first, ...others], parent] = [list, path.at(-2)];
  if (!first || !parent) return;
  const gone = new Set<XmlElement | string | undefined>(others);
  parent.content = parent.content.filter(
    (part, at, all) => !gone.has(part) && !(isSpace(part) && gone.has(all[at + 1])),
  );
  first.content = [];
  for (const { name } of dataAttributes(first)) setAttribute(first, name, undefined);
  setOwnText(first, null);
}

export function setField(field: Field, cell: Cell): void {
  const { attribute, path } = field;
  const element = path.at(-1);
  if (!element) return;
  empty(field);
  if (cell !== null && attribute?.uri) {
    for (const [name, uri] of Object.entries(declarationFor(element.scope, attribute)))
      setAttribute(element, name, uri);
    element.scope = elementIn(element.scope, element.name, element.attributes).scope;
  }
  if (attribute) setAttribute(element, attribute.name, cell ?? undefined);
  else setOwnText(element, cell);
}

/** Writes a list as elements that repeat, the way `jsonOf` reads them. Not every list comes back so. */
export function setList(field: Field, items: Json[], indent: Indent, escapeName: (name: string) => string): void {
  function fill(element: XmlElement, value: Json, depth: number): XmlElement {
    const textOf = (each: Json | undefined) => (typeof each === "string" ? each : null);
    setOwnText(element, textOf(isJsonObject(value) ? value["#text"] : value));
    for (const [name, inner] of Object.entries(isJsonObject(value) ? value : {})) {
      if (name === "" || name === "@" || name === "#text") continue;
      if (name.startsWith("@")) setAttribute(element, escapeName(name.slice(1)), textOf(inner) ?? "");
      for (const each of name.startsWith("@") ? [] : [inner].flat()) {
        append(element, fill(childFor(element, escapeName(name)), each, depth + 1), indent, depth);
      }
    }
    return element;
  }
  const [first, parent, depth] = [field.path.at(-1), field.path.at(-2), field.path.length - 1];
  if (!first || !parent) return;
  empty(field);
  fill(first, items[0] ?? null, depth);
  const gap = gapAt(indent, depth);
  const more = items.slice(1).flatMap((item) => [gap, fill(newElement(parent.scope, first), item, depth)]);
  const after = parent.content.indexOf(first) + 1;
  parent.content = [...parent.content.slice(0, after), ...more, ...parent.content.slice(after)];
}

/** Gives a field another name, at the top of its row. `local` is an XML name. */
export function rename(field: Field, local: string, indent: Indent): void {
  const [row, element, parent] = [field.path[0], field.path.at(-1), field.path.at(-2)];
  if (!row || !element) return;
  const { attribute, text } = field;
  const whole = field.list ?? (!attribute && parent && isPlain(element) ? [element] : undefined);
  if (!whole || !parent) {
    setField(field, null);
    const place = attribute ? { path: [], attribute: { name: local, uri: "" } } : { path: [nameLike(row, local)] };
    setField(reach(row, place, indent), text);
    return;
  }
  for (const each of whole) {
    Object.assign(each, nameLike(each, local), { local, tags: undefined });
    if (parent === row) continue;
    remove(parent, each);
    for (const [prefix, uri] of each.scope) {
      Object.assign(each.attributes, declarationFor(row.scope, { name: `${prefix}:`, uri }));
    }
    append(row, each, indent, 0);
  }
}
