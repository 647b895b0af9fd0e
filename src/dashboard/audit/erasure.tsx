import type { ErasureCounts } from "../client/operations.generated.ts";
import { withoutFlags } from "../client/wording.ts";
import { counted, formatCount, listed } from "../ui/format.ts";
import { Notice } from "../ui/states.tsx";

export const rowsIn = ({ tables }: ErasureCounts): number =>
  Math.max(
    tables.reduce((sum, { rows }) => sum + rows, 0),
    1,
  );

function inStore({ versions, planEntries, copies, notes }: ErasureCounts): string {
  const counts = { "row version": versions, "planned change": planEntries, "copied row": copies };
  const parts = Object.entries(counts).flatMap(([noun, count]) => (count > 0 ? counted(count, noun) : []));
  if (notes > 0) parts.push(`${counted(notes, "note")} (comments, reasons or error texts)`);
  return listed(parts) || "Nothing: it has no trace of this key";
}

interface Props {
  erasure: ErasureCounts;
  /** Its name, if there is one. */
  destination: string | undefined;
  keeps: boolean;
}

/** What an erasure takes, or took. */
export function ErasureSummary({ erasure, destination, keeps }: Props) {
  const { tables, destinationRows, cascades, warnings } = erasure;
  return (
    <>
      {warnings.length > 0 && <Notice tone="warn">{withoutFlags(warnings.join("\n"))}</Notice>}
      <dl className="effects">
        {tables.length > 0 && (
          <div>
            <dt>Rows</dt>
            <dd>
              <ul>
                {tables.map(({ pipeline, rows, presentRows, tableRows }) => (
                  <li key={pipeline}>
                    <strong>{counted(rows, "row")}</strong> of {pipeline}
                    <span className="muted">
                      , which has {formatCount(tableRows)}
                      {presentRows < rows && `. The source had already deleted ${formatCount(rows - presentRows)}`}
                    </span>
                  </li>
                ))}
              </ul>
            </dd>
          </div>
        )}
        <div>
          <dt>Erased in Rowtrail</dt>
          <dd>{inStore(erasure)}</dd>
        </div>
        {destination && (
          <div>
            <dt>Deleted in the destination</dt>
            <dd>
              {keeps
                ? "Nothing now. It gets no more updates, and is deleted once the source deletes it"
                : `${counted(destinationRows ?? 0, "row")} in ${destination}, with no review and no copy`}
              {cascades.length > 0 && `. Through foreign keys, also ${listed(cascades)}`}
            </dd>
          </div>
        )}
        <div>
          <dt>Later syncs</dt>
          <dd>Neither store nor deliver {rowsIn(erasure) > 1 ? "these keys" : "this key"}</dd>
        </div>
        <div>
          <dt>Out of reach</dt>
          <dd>The source itself, backups, exports, and diff documents that are already written</dd>
        </div>
      </dl>
    </>
  );
}
