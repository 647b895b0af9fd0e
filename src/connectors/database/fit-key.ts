import { quote } from "../../base/index.js";
import { type Column, exactForm, fits, withoutTrailingZeros } from "../../rows/index.js";
import type { Capacity, System } from "./capacity.js";
import { fitter } from "./fit.js";
import type { Misfit } from "./fit-opaque.js";
import type { SqlColumn } from "./relations.js";

/** Whether a column gives a value of its own type back in this very spelling. */
function keepsSpelling(text: string, { type, scale, ticks }: Capacity, system: System): boolean {
  const places = /\.(\d+)/.exec(text)?.[1]?.length ?? 0;
  if (type === "decimal") return scale === undefined || places === scale;
  if (type !== "time" && type !== "timestamp" && type !== "timestamptz") return true;
  if (system === "sqlserver") return !text.endsWith("Z") && (places === scale || (ticks !== undefined && places === 0));
  const clock = text.replace(/\+00:00$/, "");
  return clock === withoutTrailingZeros(clock) && (type !== "timestamptz" || clock !== text);
}

/**
 * Like `fitter`, for a column by which rows are found again. With `readBack`, it refuses text that the column would
 * give back spelled differently: that would be another key, so every reconcile would delete the row and add it.
 */
export function keyFitter(
  source: Column,
  column: SqlColumn,
  options: { system: System; verbatim: boolean; readBack: boolean },
): (cell: string) => string | Misfit {
  const { capacity } = column;
  const toColumn = fitter(source, column, options);
  // In Rowtrail's own table, a number or time that has to be kept as text has one spelling, whatever the source's.
  if (options.verbatim && capacity.type === "text" && source.type !== "text") {
    return (cell) => toColumn(exactForm(source.type, cell));
  }
  if (!options.readBack || (source.type !== "text" && !source.inferred)) return toColumn;
  if (capacity.type === "text" && !capacity.padded) return toColumn;
  const name = quote(source.name);
  const respelled: Misfit = {
    reason: "would be read back in another spelling, and so as another key",
    hopeless: true,
    advice:
      capacity.type === "text"
        ? `Remove the spaces at the end of ${name} with strings.strip in sourceTransformers.`
        : `Declare the key's type in the pipeline, with columns: {${name}: ${capacity.type}}.`,
  };
  return (cell) => {
    const text = toColumn(cell);
    if (typeof text !== "string") return text;
    if (capacity.type === "text") return text.endsWith(" ") ? respelled : text;
    if (source.type !== "text") return text === cell || fits(source.type, cell) ? text : respelled;
    return text === cell && keepsSpelling(text, capacity, options.system) ? text : respelled;
  };
}
