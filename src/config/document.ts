import { isJsonObject, type Json, type JsonObject } from "../rows/index.js";

export type Path = readonly PropertyKey[];

/** How one value was written. Positions are offsets into the file. */
export interface Written {
  keyAt: number;
  at: number;
  /** A scalar's own spelling, before variables were filled in. */
  text?: string;
  /** The value came from the environment, so messages never show it. */
  hidden?: boolean;
  /** A problem with it was already reported; more would only be its echoes. */
  faulty?: boolean;
}

export interface Problem {
  at: number;
  message: string;
  /** The file is right, and the variable or secret's file of this name is missing. */
  unset?: { name: string; path: Path };
}

/** A configuration as plain data that remembers where everything stood, and what is wrong with it so far. */
export interface ConfigDocument {
  root: Json;
  /** For each map and list, its entries in the order written, which objects lose for keys such as 2024. */
  entries: WeakMap<object, Map<string, Written>>;
  problems: Problem[];
}

/** Whether a path is `outer`, or leads into it. */
export function isWithin(path: Path, outer: Path): boolean {
  return outer.every((step, at) => String(step) === String(path[at]));
}

export function memberOf(parent: Json | undefined, key: PropertyKey): Json | undefined {
  if (Array.isArray(parent)) return parent[Number(key)];
  return isJsonObject(parent) && Object.hasOwn(parent, key) ? parent[String(key)] : undefined;
}

/** Plain assignment would lose a key named __proto__. */
export function setMember(parent: JsonObject | Json[], key: PropertyKey, value: Json): void {
  Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true });
}

/** A scalar as text. Whatever else stands where one belongs gives "". */
export function scalarText(value: Json | undefined): string {
  return value == null || Array.isArray(value) || isJsonObject(value) ? "" : String(value);
}

export function valueAt(document: ConfigDocument, path: Path): Json | undefined {
  return path.reduce<Json | undefined>(memberOf, document.root);
}

export function setValueAt(document: ConfigDocument, path: Path, value: Json): void {
  const parent = valueAt(document, path.slice(0, -1));
  if (Array.isArray(parent) || isJsonObject(parent)) setMember(parent, path.at(-1) ?? "", value);
}

export function entriesAt(document: ConfigDocument, path: Path): Map<string, Written> {
  const value = valueAt(document, path);
  return (typeof value === "object" && value !== null && document.entries.get(value)) || new Map();
}

export function writtenAt(document: ConfigDocument, path: Path): Written | undefined {
  return entriesAt(document, path.slice(0, -1)).get(String(path.at(-1)));
}

/** The path of each item of a list; none if something else is there. */
export function itemPaths(document: ConfigDocument, path: Path): Path[] {
  const list = valueAt(document, path);
  return Array.isArray(list) ? list.map((_item, index) => [...path, index]) : [];
}

/** The file shows a value there, so a message about a missing one would puzzle without this. */
function emptyVariable(document: ConfigDocument, path: Path): string {
  const written = writtenAt(document, path);
  const name = written?.hidden && valueAt(document, path) === "" && /^\$\{(?!file:)(\w+)/.exec(written.text ?? "")?.[1];
  return name ? ` The environment variable ${name} is empty.` : "";
}

/** Notes a problem at a scalar, at the key of a map or list, or at the nearest thing around what is missing. */
export function report(document: ConfigDocument, path: Path, message: string, part: "key" | "value" = "value"): void {
  // A map or a list can't be judged while a part of it is missing.
  if (part === "value" && document.problems.some(({ unset }) => unset && isWithin(unset.path, path))) return;
  let at: number | undefined;
  for (let length = path.length; length > 0; length--) {
    const written = writtenAt(document, path.slice(0, length));
    if (written?.faulty) return;
    if (written) at ??= part === "key" || !written.text ? written.keyAt : written.at;
  }
  document.problems.push({ at: at ?? 0, message: message + (part === "value" ? emptyVariable(document, path) : "") });
}
