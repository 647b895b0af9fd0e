import { useState } from "react";
import { fieldOf, isObject, type Json, textOf } from "../client/json.ts";
import type { ShownChange } from "../client/operations.generated.ts";
import { counted } from "../ui/format.ts";
import { Value } from "../values/value.tsx";
import { Canonical } from "./canonical.tsx";

/** How many fields a change shows before it is opened. */
const SHOWN = { UPDATE: 12, ADD: 3, DELETE: 3 };

/** A renamed column is one line. The name of a column that is gone may be another's now, and that one wins. */
function beforeInNewNames({ before, newNames }: ShownChange): Json {
  if (!isObject(before) || !isObject(newNames)) return before;
  const stayed = Object.entries(before).filter(([name]) => fieldOf(newNames, name) === undefined);
  const renamed = Object.entries(newNames).map(([was, is]) => [textOf(is), fieldOf(before, was) ?? null]);
  return Object.fromEntries([...stayed, ...renamed]);
}

interface SideProps {
  row: Json;
  other: Json;
  column: string;
  className: "was" | "is" | undefined;
  /** What to say where the whole row is absent. */
  absent: string;
}

function Side({ row, other, column, className, absent }: SideProps) {
  if (row === null) return <td className="absent">{absent}</td>;
  return (
    <td className={className ?? "muted"}>
      <Value value={fieldOf(row, column)} against={className && fieldOf(other, column)} />
    </td>
  );
}

/** Before and after, side by side: first the fields that changed, and on request all of them, and the hashes. */
export function FieldDiff({ change, focus }: { change: ShownChange; focus?: string | null }) {
  const { kind, key, after, beforePruned, canonicalBefore, canonicalAfter, hashBefore, hashAfter } = change;
  const before = beforeInNewNames(change);
  const [whole, setWhole] = useState(false);
  const [hashed, setHashed] = useState(false);
  const all = change.columns;
  const changed = new Set(kind === "UPDATE" ? change.fields.map(({ column }) => column) : all);
  const telling = all.filter((column) => (changed.has(column) || beforePruned) && fieldOf(key, column) === undefined);
  const brief = (telling.length > 0 ? telling : all).filter((column, index) => index < SHOWN[kind] || column === focus);
  const unseen = kind === "UPDATE" && !beforePruned ? telling.length - brief.length : 0;
  const absent = beforePruned ? "no longer kept" : "no row";
  return (
    <div>
      <table className="fields">
        <thead>
          <tr>
            {["Column", "Before", "After"].map((heading) => (
              <th key={heading} className={heading === "Column" ? "names" : undefined}>
                <span className="unshown">{heading}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {(whole ? all : brief).map((column, index) => {
            const marked = changed.has(column);
            const side = { column, absent: index === 0 ? absent : "" };
            return (
              <tr key={column} className={marked ? "changed" : undefined}>
                <th scope="row">
                  {column}
                  {whole && !marked && <span className="unshown"> (unchanged)</span>}
                </th>
                <Side {...side} row={before} other={after} className={marked ? "was" : undefined} />
                <Side {...side} row={after} other={before} className={marked ? "is" : undefined} />
              </tr>
            );
          })}
        </tbody>
      </table>
      <div className="change-foot">
        {all.length > brief.length && (
          <button type="button" className="link" aria-expanded={whole} onClick={() => setWhole(!whole)}>
            All {counted(all.length, "field")}
            {unseen > 0 && !whole && <strong className="toned warn"> ({unseen} more changed)</strong>}
          </button>
        )}
        <button type="button" className="link" aria-expanded={hashed} onClick={() => setHashed(!hashed)}>
          Canonical string
        </button>
      </div>
      {hashed && (
        <div className="stack tight canonicals">
          {canonicalBefore !== null && hashBefore !== null && (
            <Canonical side="before" hash={hashBefore} canonical={canonicalBefore} against={canonicalAfter} />
          )}
          {canonicalAfter !== null && hashAfter !== null && (
            <Canonical side="after" hash={hashAfter} canonical={canonicalAfter} against={canonicalBefore} />
          )}
        </div>
      )}
    </div>
  );
}
