import { Fragment } from "react";
import { Value } from "./value.tsx";

/** A key's values, in the order of its columns. */
export function Key({ columns, parts }: { columns: readonly string[]; parts: readonly string[] }) {
  return (
    <span className="mono">
      {columns.map((column, index) => (
        <Fragment key={column}>
          {index > 0 && <span className="key-separator">|</span>}
          <Value value={parts[index]} size="cell" />
        </Fragment>
      ))}
    </span>
  );
}
