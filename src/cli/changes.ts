// A change for people, field by field.

import { counted, visible } from "../base/index.js";
import { beforeInNewNames, type Change, type ColumnChange, keyParts, shownSides } from "../rows/index.js";
import { colours } from "./text.js";
import { showValue, startOfDifference, type Value, valuesOf } from "./values.js";

const { bold, dim, green, red, yellow } = colours;
const INDENT = "    ";
const MOST_FIELDS = 20;
const WIDEST_NAME = 24;
const NULL: Value = { type: "text", cell: null };
const MARKS = { ADD: green("+ ADD"), UPDATE: yellow("~ UPDATE"), DELETE: red("- DELETE") };

const lineWidth = () => process.stdout.columns || 120;

/** As it can be typed back: `org="a",id=42`. */
export function showKey({ key, keyColumns }: Pick<Change, "key" | "keyColumns">): string {
  const parts = keyParts(key);
  const pairs = keyColumns.map(
    ({ name, type }, index) => `${visible(name)}=${showValue({ type, cell: parts[index] ?? null }, { full: true })}`,
  );
  return pairs.join(",");
}

function updateLines(change: Change, names: string[], full: boolean): string[] {
  const [earlier, later] = shownSides(beforeInNewNames(change), change.after);
  const [before, after] = [valuesOf(earlier), valuesOf(later)];
  const nameWidth = Math.min(WIDEST_NAME, Math.max(...names.map((name) => visible(name).length)));
  return names.flatMap((name) => {
    const [was, is] = [before.get(name) ?? NULL, after.get(name) ?? NULL];
    const options = { full, start: startOfDifference(was.cell, is.cell) };
    const [old, now] = [showValue(was, options), showValue(is, options)];
    const label = `${INDENT}${visible(name).padEnd(nameWidth)}  `;
    if (label.length + old.length + now.length + 3 <= lineWidth()) return `${label}${red(old)} → ${green(now)}`;
    return [`${label}${red(old)}`, `${"→ ".padStart(label.length)}${green(now)}`];
  });
}

function rowLines(change: Change, names: string[], full: boolean): string[] {
  const values = valuesOf(shownSides(change.after ?? change.before, null)[0]);
  const paint = change.after ? green : red;
  const lines: string[][] = [];
  let room = 0;
  for (const name of names) {
    const [label, value] = [`${visible(name)}=`, showValue(values.get(name) ?? NULL, { full })];
    if (label.length + value.length > room) {
      lines.push([]);
      room = lineWidth() - INDENT.length;
    }
    lines.at(-1)?.push(label + (value === "NULL" ? dim(value) : paint(value)));
    room -= label.length + value.length + 2;
  }
  return lines.map((fields) => INDENT + fields.join("  "));
}

/** An update shows the fields that changed, and any other change the whole row. `remark` follows the key. */
export function changeLines(change: Change, { full = false, remark = "" } = {}): string[] {
  const { kind, before, after, keyColumns } = change;
  const compares = before !== null && after !== null;
  const names = compares
    ? change.columns
    : [...valuesOf(after ?? before).keys()].filter((name) => !keyColumns.some((column) => column.name === name));
  const shown = full ? names : names.slice(0, MOST_FIELDS);
  const hidden = names.length - shown.length;
  return [
    `${MARKS[kind]} ${bold(showKey(change))}${remark && `  ${remark}`}`,
    ...(change.beforePruned ? [dim(`${INDENT}The earlier values are no longer kept.`)] : []),
    ...(compares ? updateLines : rowLines)(change, shown, full),
    ...(hidden > 0 ? [dim(`${INDENT}…and ${counted(hidden, "more column")}. Add --full to see them.`)] : []),
  ];
}

export function columnChangeLine({ column, typeBefore, typeAfter, renamedFrom }: ColumnChange): string {
  if (renamedFrom !== undefined) {
    const types = typeBefore === typeAfter ? "renamed" : `${typeBefore} → ${typeAfter}`;
    return `${yellow("~ column")} ${visible(renamedFrom)} → ${visible(column)} (${types})`;
  }
  if (typeBefore === null) return `${green("+ column")} ${visible(column)} (${typeAfter})`;
  if (typeAfter === null) return `${red("- column")} ${visible(column)} (${typeBefore})`;
  return `${yellow("~ column")} ${visible(column)} (${typeBefore} → ${typeAfter})`;
}

/** A run's changes of columns. The updates that only fill the new ones go with the last of those. */
export function columnLines({
  columnChanges,
  backfilled,
}: {
  columnChanges: ColumnChange[];
  backfilled: number;
}): string[] {
  const last = columnChanges.findLast(({ typeBefore }) => typeBefore === null);
  const backfill = backfilled > 0 ? `, with a backfill of ${counted(backfilled, "row")}` : "";
  return columnChanges.map((change) => columnChangeLine(change) + (change === last ? backfill : ""));
}
