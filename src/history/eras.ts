// A pipeline's key can change. Each key has an era, and a row's first version in one follows its last in the one before.
import {
  type Column,
  describeKey,
  eraOf,
  identityOf,
  keyColumnsOf,
  keyEncoder,
  keyParts,
  namesOf,
  type Row,
  rowConverter,
} from "../rows/index.js";
import { type EraKey, type Layout, namesIn } from "./layouts.js";

/** Where a key's columns are among others, or -1. Never by name, which may have passed to another column. */
export function keyPositions(columns: readonly Column[], key: readonly Column[]): number[] {
  const identities = columns.map(identityOf);
  return key.map((column) => identities.indexOf(identityOf(column)));
}

/** Gives a pipeline's layouts, oldest first, their eras. */
export function withEras(layouts: readonly Layout[]): Layout[] {
  const keys = new Map<number, Column[]>();
  let era = 0;
  const eras = layouts.map((layout, at) => {
    const previous = layouts[at - 1];
    if (previous && !hasSameKey(previous, layout)) era = layout.firstSnapshot;
    keys.set(
      era,
      layout.columns
        .filter(({ name }) => layout.key.includes(name))
        .sort((a, b) => layout.key.indexOf(a.name) - layout.key.indexOf(b.name)),
    );
    return era;
  });
  if (keys.size < 2) return [...layouts];
  return layouts.map((layout, at) => {
    const others = [...keys].filter(([other]) => other !== eras[at]).reverse();
    const otherKeys = others.map(([other, columns]) => {
      const positions = keyPositions(layout.columns, columns);
      return { era: other, columns: columns.map((column, part) => layout.columns[positions[part] ?? -1] ?? column) };
    });
    return { ...layout, era: eras[at], otherKeys };
  });
}

function hasSameKey(previous: Layout, layout: Layout): boolean {
  const names = namesIn(previous.columns, layout.columns);
  return JSON.stringify(previous.key.map((name) => names.get(name))) === JSON.stringify(layout.key);
}

/** The columns of a key of any era. */
export function keyColumnsIn(layout: Layout, key: string): Column[] {
  return layout.otherKeys?.find(({ era }) => era === eraOf(key))?.columns ?? keyColumnsOf(layout.columns, layout.key);
}

/** A key of any era inside a message. */
export function describeKeyIn(layout: Layout, key: string): string {
  return describeKey(namesOf(keyColumnsIn(layout, key)), keyParts(key));
}

/** Gives the key that a row of these columns has in an era, unless it lacks a part of it. */
export function keyReader(columns: readonly Column[], { era, columns: key }: EraKey): (row: Row) => string | undefined {
  if (keyPositions(columns, key).includes(-1)) return () => undefined;
  const [pick, encode] = [rowConverter(columns, key), keyEncoder(key, namesOf(key), era)];
  return (row) => {
    const parts = pick(row);
    try {
      return parts.includes(null) ? undefined : encode(parts);
    } catch {
      // It is too long to have been a key.
      return undefined;
    }
  };
}

/** Gives the keys that a row of these columns has in a layout's other eras. */
export function otherKeysReader(columns: readonly Column[], { otherKeys = [] }: Layout): (row: Row) => string[] {
  const readers = otherKeys.map((key) => keyReader(columns, key));
  return (row) => readers.flatMap((keyOf) => keyOf(row) ?? []);
}

export function ownKey({ columns, key, era = 0 }: Layout): EraKey {
  return { era, columns: keyColumnsOf(columns, key) };
}
