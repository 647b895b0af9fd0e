import { quote, RowtrailError, within } from "../../base/index.js";
import { type Cell, type Column, exactForm, type Row, tryJson } from "../../rows/index.js";
import { checkRow, placeOfRow } from "../files/destination.js";
import type { Output } from "../files/output.js";
import type { WriteShape } from "../types.js";
import { refuseRespeltKey, reread } from "../untyped/written.js";
import { type Place, reach, setField, setList } from "./edit.js";
import { markup, NOT_XML, nameLike, type XmlElement } from "./elements.js";
import { type Field, fieldsOf } from "./fields.js";
import { escapeName } from "./names.js";
import { textIn, type XmlTable } from "./table.js";
import { inEncodingOf } from "./text.js";

/** One of the shape's columns, as the file has it or will. */
interface Slot extends Column {
  at: number;
  field: string;
  key: boolean;
  repeats: boolean;
  /** NULL is left out of a new row, as the file does. Otherwise it is an empty element. */
  sparse: boolean;
  placeIn(row: XmlElement): Place;
}

const badValue = (name: string, fault: string) => new RowtrailError("BAD_VALUE", `the column ${quote(name)} ${fault}.`);

/** In the file's order, which a schema may prescribe. */
function slotsOf({ columns, count }: XmlTable, shape: WriteShape, output: Output): Slot[] {
  const allAttributes = columns.length > 0 && columns.every(({ place }) => place.path.length === 0 && place.attribute);
  const slots = shape.columns.map(({ name, type }, at) => {
    const found = columns.find((column) => column.name === name);
    const local = escapeName(name, output.holds);
    if (local === "") throw badValue(name, "needs a name in XML. Give it one with frames.rename_columns");
    const placeIn = (row: XmlElement): Place =>
      found?.place ??
      (allAttributes ? { path: [], attribute: { name: local, uri: "" } } : { path: [nameLike(row, local)] });
    const [field, repeats, key] = [found?.field ?? name, found?.repeats ?? false, shape.key.includes(name)];
    const order = found ? columns.indexOf(found) : columns.length + at;
    return { name, type, at, field, key, repeats, sparse: found !== undefined && found.count < count, placeIn, order };
  });
  return slots.sort((a, b) => a.order - b.order);
}

function refuseUnfit(slot: Slot, cell: string): void {
  const character = NOT_XML.exec(cell)?.[0];
  if (character) {
    const code = character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
    throw badValue(
      slot.name,
      `has the character U+${code}, which XML can't hold. Remove it with regex.replace in insertionTransformers`,
    );
  }
  if (slot.key) refuseRespeltKey(slot, cell, ".");
}

function isRight(slot: Slot, field: Field | undefined, cell: Cell): boolean {
  const text = textIn(field, slot);
  if (text === cell || text === null || cell === null) return text === cell;
  const read = reread(slot, text, ".", slot.key);
  return read !== null && exactForm(slot.type, read) === exactForm(slot.type, cell);
}

/** Gives the markup of an element, new or not, once it has a row's values. Those that it has already aren't touched. */
export function rowWriter(place: string, table: XmlTable, shape: WriteShape, output: Output) {
  const { naming, indent } = table;
  const slots = slotsOf(table, shape, output);

  function put(slot: Slot, element: XmlElement, found: Field | undefined, cell: Cell): void {
    if (cell !== null) refuseUnfit(slot, cell);
    const field = found ?? reach(element, slot.placeIn(element), indent);
    const isList = slot.type === "json" && (slot.repeats || textIn(field, slot) !== field.text);
    const items = isList && cell !== null && tryJson(cell);
    // A list is written as elements only where the file has it so, and only if it comes back the same.
    if (Array.isArray(items)) {
      setList(field, items, indent, (name) => escapeName(name, output.holds));
      const written = fieldsOf(element, naming).get(slot.field);
      if (written && (!isRight(slot, written, cell) || NOT_XML.test(markup(element)))) setField(written, cell);
    } else setField(field, cell);
  }

  function fill(element: XmlElement, row: Row, isNew: boolean): void {
    const before = fieldsOf(element, naming);
    for (const slot of slots) {
      const [cell, field] = [row[slot.at] ?? null, before.get(slot.field)];
      if (!isRight(slot, field, cell) || (isNew && !slot.sparse)) put(slot, element, field, cell);
    }
    const after = fieldsOf(element, naming);
    const lost = slots.find((slot) => !isRight(slot, after.get(slot.field), row[slot.at] ?? null));
    if (lost)
      throw badValue(lost.name, "wouldn't come back as it is from where this file has it. Write it under another name");
  }

  return (element: XmlElement, row: Row, isNew: boolean): string => {
    try {
      fill(element, row, isNew);
    } catch (error) {
      throw within(placeOfRow(place, shape, row), error);
    }
    const text = inEncodingOf(output, markup(element));
    checkRow(place, output, shape, row, text);
    return text;
  };
}
