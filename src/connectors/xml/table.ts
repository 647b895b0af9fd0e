// What a destination's file is like: where its rows are, and how they hold their columns.

import { within } from "../../base/index.js";
import { type Cell, type Column, fits, namesOf, stringifyJson } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import { namedTypes } from "../untyped/named-types.js";
import { checkColumnCount, type Expectations, knownNames, respell } from "../untyped/names.js";
import { reread } from "../untyped/written.js";
import { type Indent, type Place, placeOf } from "./edit.js";
import type { Name, XmlElement } from "./elements.js";
import {
  columnNames,
  type Field,
  fieldsOf,
  isPlain,
  jsonOf,
  learn,
  type Naming,
  namingOf,
  noteField,
  type Seen,
} from "./fields.js";
import type { Piece } from "./parse.js";
import { type Step, stepsOf } from "./path.js";
import { cutAtRows, type Texts } from "./rows.js";
import type { XmlSettings } from "./settings.js";

export interface XmlFile {
  place: string;
  settings: XmlSettings;
  texts(): Texts;
  /** Is applied to each row before anything looks at it. */
  prepare?(row: XmlElement): void;
}

export interface XmlColumn extends Column, Seen {
  /** Its name as the file spells it. */
  field: string;
  place: Place;
  key: boolean;
}

export interface XmlTable {
  columns: XmlColumn[];
  naming: Naming;
  count: number;
  indent: Indent;
  /** New rows go after the last one. Without any, they go in the element that most of the steps lead to. */
  last?: Name;
  holder: { number: number; reached: number; depth: number };
}

export const stepsIn = ({ settings }: XmlFile): Step[] => stepsOf(settings.xpath) ?? [];

export async function* piecesOf(file: XmlFile, onTag?: Parameters<typeof cutAtRows>[4]): AsyncGenerator<Piece[]> {
  for await (const pieces of cutAtRows(file.place, file.texts(), file.settings, stepsIn(file), onTag)) {
    for (const piece of pieces) if (piece.kind === "whole") atRow(file, piece.element, file.prepare);
    yield pieces;
  }
}

export function atRow<T>({ place }: XmlFile, row: XmlElement, use: (row: XmlElement) => T): T;
export function atRow(file: XmlFile, row: XmlElement, use: XmlFile["prepare"]): void;
export function atRow<T>({ place }: XmlFile, row: XmlElement, use?: (row: XmlElement) => T): T | undefined {
  try {
    return use?.(row);
  } catch (error) {
    throw within(`${place}, line ${row.line}`, error);
  }
}

/** A column's text in a row. One element with JSON in it is that JSON, since that is how it is written. */
export function textIn(field: Field | undefined, { type }: Column): Cell {
  if (!field?.list) return field?.text ?? null;
  const { list, text } = field;
  const isOne = list.length === 1 && list.every(isPlain) && (text === null || type !== "json" || fits(type, text));
  return isOne ? text : stringifyJson(list.map(jsonOf));
}

export function cellIn(fields: ReadonlyMap<string, Field>, column: Column & { field: string; key: boolean }): Cell {
  const text = textIn(fields.get(column.field), column);
  return text === null ? null : reread(column, text, ".", column.key);
}

/** The white space at the end of some text, from its last line end. */
export function lastIndent(text: string): string {
  const space = text.slice(text.trimEnd().length);
  return space.slice(Math.max(0, space.lastIndexOf("\n") - Number(space.includes("\r\n"))));
}

function indentOf(before: string, { content: [first] }: XmlElement): Indent {
  const [row, inner] = [lastIndent(before), typeof first === "string" ? lastIndent(first) : ""];
  return { row, level: row && inner.startsWith(row) ? inner.slice(row.length) : undefined };
}

async function look(file: XmlFile, naming: Naming) {
  const [seen, places] = [new Map<string, Seen>(), new Map<string, Place>()];
  const table: Omit<XmlTable, "columns"> = {
    naming,
    count: 0,
    indent: { row: "\n  ", level: "  " },
    holder: { number: 1, reached: 0, depth: 0 },
  };
  const steps = stepsIn(file).length;
  let number = 0;
  function onTag(element: XmlElement, reached: number, depth: number): void {
    if (depth === 0 && reached === steps) {
      throw badFile(`${file.place}: xpath takes the root <${element.name}> for a row. Give the rows' whole path.`);
    }
    if (++number === 1 || reached > table.holder.reached) table.holder = { number, reached, depth };
  }
  function note(row: XmlElement): void {
    for (const [name, field] of fieldsOf(row, naming)) {
      checkColumnCount(seen.set(name, noteField(seen.get(name), field)).size);
      if (!places.has(name)) places.set(name, placeOf(field));
    }
  }
  for await (const pieces of piecesOf(file, onTag)) {
    for (const piece of pieces) {
      if (piece.kind !== "whole") continue;
      atRow(file, piece.element, note);
      table.count++;
      table.last = piece.element;
      table.indent = indentOf(piece.before, piece.element);
    }
  }
  return { table, seen, places };
}

/** A column that we write is read as its type, and the file's own as text. */
export async function surveyTable(file: XmlFile, expectations: Expectations): Promise<XmlTable> {
  const { previous, key } = expectations;
  const known = knownNames(expectations);
  const naming = namingOf(namesOf(previous.filter(({ type }) => type === "json")), known);
  let { table, seen, places } = await look(file, naming);
  while (learn(naming, seen)) ({ table, seen, places } = await look(file, naming));
  const fields = columnNames(seen, known);
  const types = namedTypes(file.settings);
  const columns = respell(fields, known).flatMap((name, at): XmlColumn[] => {
    const field = fields[at] ?? name;
    const [noted, place] = [seen.get(field), places.get(field)];
    const written = previous.find((column) => column.name === name);
    const type = written?.type ?? types.get(name)?.type ?? (noted?.repeats ? "json" : "text");
    return noted && place ? [{ ...noted, name, type, field, place, key: key.includes(name) }] : [];
  });
  return { ...table, columns };
}
