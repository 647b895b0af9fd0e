import { memo, useLayoutEffect, useRef } from "react";
import { fieldOf } from "../client/json.ts";
import type { RowPage, SnapshotDetail } from "../client/operations.generated.ts";
import { keyParts, paths } from "../shell/paths.ts";
import { Link } from "../shell/router.tsx";
import { Key } from "../values/key.tsx";
import { Value } from "../values/value.tsx";

const NUMERIC = ["integer", "decimal", "float"];

interface Props {
  name: string;
  snapshot: number;
  keyColumns: readonly string[];
  /** The same, if the pipeline has others now. */
  by: readonly string[] | undefined;
  columns: SnapshotDetail["columns"];
  /** Only the columns with this in their name are shown, and the key. */
  columnFilter: string;
  rows: RowPage["nodes"];
}

function Grid({ name, snapshot, keyColumns, by, columns, columnFilter, rows }: Props) {
  const scroller = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (rows.length > 0) scroller.current?.scrollTo({ top: 0 });
  }, [rows]);
  const others = columns
    .filter(
      (column) => !keyColumns.includes(column.name) && column.name.toLowerCase().includes(columnFilter.toLowerCase()),
    )
    .map((column) => ({ ...column, className: NUMERIC.includes(column.type) ? "number" : undefined }));
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys scroll it
    <section ref={scroller} className="scroller grid" aria-label="Rows" tabIndex={0}>
      <table className="table">
        <thead>
          <tr>
            <th>
              {keyColumns.join(" | ")} <small>key</small>
            </th>
            {others.map((column) => (
              <th key={column.name} className={column.className}>
                {column.name} <small>{column.type}</small>
              </th>
            ))}
            <th className="rest" />
          </tr>
        </thead>
        <tbody>
          {rows.map(({ key, data }) => {
            const parts = keyParts(keyColumns, key);
            return (
              <tr key={JSON.stringify(parts)}>
                <th scope="row">
                  <Link className="link" to={paths.history(name, parts, snapshot, by)}>
                    <Key columns={keyColumns} parts={parts} />
                  </Link>
                </th>
                {others.map((column) => (
                  <td key={column.name} className={column.className}>
                    <Value value={fieldOf(data, column.name)} size="cell" />
                  </td>
                ))}
                <td className="rest" />
              </tr>
            );
          })}
        </tbody>
      </table>
    </section>
  );
}

/** A wide page has thousands of cells, and the views above it render again at every event of a run. */
export const RowGrid = memo(
  Grid,
  (before, after) => before.rows === after.rows && before.columnFilter === after.columnFilter,
);
