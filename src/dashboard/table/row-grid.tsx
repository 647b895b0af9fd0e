import { memo, useLayoutEffect, useRef } from "react";
import { fieldOf } from "../client/json.ts";
import type { TableRows } from "../client/operations.generated.ts";
import { keyParts } from "../shell/paths.ts";
import { Link } from "../shell/router.tsx";
import { Key, toldApart } from "../values/key.tsx";
import { Value } from "../values/value.tsx";

const NUMERIC = ["integer", "decimal", "float"];

interface Props {
  state: NonNullable<TableRows["pipeline"]>["state"];
  /** Only the columns with this in their name are shown, and the key. */
  columnFilter: string;
  linkTo(parts: string[]): string;
}

function Grid({
  state: {
    columns,
    snapshot: { keyColumns },
    rows: { nodes: rows },
  },
  columnFilter,
  linkTo,
}: Props) {
  const scroller = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (rows.length > 0) scroller.current?.scrollTo({ top: 0 });
  }, [rows]);
  const others = columns
    .filter(({ name }) => !keyColumns.includes(name) && name.toLowerCase().includes(columnFilter.toLowerCase()))
    .map((column) => ({ ...column, className: NUMERIC.includes(column.type) ? "number" : undefined }));
  const keys = rows.map(({ key }) => keyParts(keyColumns, key));
  const short = keyColumns.map((_, at) => toldApart(keys.map((parts) => parts[at] ?? "")));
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
            <td className="rest" />
          </tr>
        </thead>
        <tbody>
          {keys.map((parts, index) => (
            <tr key={JSON.stringify(parts)}>
              <th scope="row">
                <Link className="link" to={linkTo(parts)} title={parts.join(" | ")}>
                  <Key columns={keyColumns} parts={short.map((texts) => texts[index] ?? "")} />
                </Link>
              </th>
              {others.map((column) => (
                <td key={column.name} className={column.className}>
                  <Value value={fieldOf(rows[index]?.data, column.name)} size="cell" />
                </td>
              ))}
              <td className="rest" />
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

/** A wide page has thousands of cells, and the views above it render again at every event of a run. */
export const RowGrid = memo(
  Grid,
  (before, after) =>
    before.state === after.state &&
    before.columnFilter === after.columnFilter &&
    before.linkTo([]) === after.linkTo([]),
);
