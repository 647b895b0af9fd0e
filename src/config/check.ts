import type { core, ZodType } from "zod";
import { ExactNumber, type Json } from "../rows/index.js";
import { type ConfigDocument, type Path, setValueAt, valueAt, type Written, writtenAt } from "./document.js";
import { closestIssues, expectedKinds, markIssue, reportIssues } from "./issues.js";
import { settingValue } from "./scalars.js";

/** The other way to read a scalar: `mode: off` and `password: 1.10` as text, `"${CHUNK_SIZE}"` as a number. */
function otherReading(value: Json | undefined, written: Written, issue: core.$ZodIssue): Json | undefined {
  const kinds = expectedKinds(issue);
  if (value === null) {
    if (kinds.includes("object") || kinds.includes("record")) return {};
    return kinds.includes("array") ? [] : undefined;
  }
  if (typeof value !== "string" && kinds.includes("string")) return written.text;
  if (typeof value !== "string" && !(value instanceof ExactNumber)) return undefined;
  const setting = settingValue(String(value));
  return kinds.includes(typeof setting) || (typeof setting === "number" && kinds.includes("int")) ? setting : undefined;
}

/**
 * Parses the value at `path`, or reports why not and returns undefined. YAML can't know what a setting takes, so a
 * scalar that the schema refuses is given its other reading, in the document itself, and tried again.
 */
export function check<T>(document: ConfigDocument, path: Path, schema: ZodType<T>, absent?: Json): T | undefined {
  const reread = new Set<Written>();
  for (;;) {
    const value = valueAt(document, path);
    // Compiling a schema costs more than it saves on one small value.
    const result = schema.safeParse(value === undefined ? absent : value, { error: markIssue, jitless: true });
    if (result.success) return result.data;
    const issues = result.error.issues.flatMap(closestIssues);
    const before = reread.size;
    for (const issue of issues) {
      const place = [...path, ...issue.path];
      const written = writtenAt(document, place);
      if (written?.text === undefined || reread.has(written)) continue;
      const other = otherReading(valueAt(document, place), written, issue);
      if (other === undefined) continue;
      setValueAt(document, place, other);
      reread.add(written);
    }
    if (reread.size === before) {
      reportIssues(document, path, issues);
      return undefined;
    }
  }
}
