import type { UseQueryResult } from "@tanstack/react-query";
import { useState } from "react";
import { Canonical } from "../changes/canonical.tsx";
import { fieldOf } from "../client/json.ts";
import type { Blame, PipelineSummary, RowAt } from "../client/operations.generated.ts";
import { paths } from "../shell/paths.ts";
import { Link, setParams, usePlace } from "../shell/router.tsx";
import { MomentSelect, momentIn, SideSwitch, sideIn } from "../table/moments.tsx";
import { RestoreButton } from "../table/snapshot-actions.tsx";
import { Button } from "../ui/button.tsx";
import { Card } from "../ui/card.tsx";
import { counted, listed } from "../ui/format.ts";
import { Empty, Loaded } from "../ui/states.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { Value } from "../values/value.tsx";
import type { RowKey } from "./row-key.ts";

const FEW = 10;

function Origin({ name, blame: { event, delivery } }: { name: string; blame: Blame }) {
  const people = listed(delivery?.decision?.approvedBy ?? []) || delivery?.decision?.decidedBy;
  if (!event) return <p className="muted small">Not from any change that history has</p>;
  return (
    <p className="muted small">
      <Link className="link" to={paths.diff(name, event.snapshotNumber)}>
        Snapshot {event.snapshotNumber}
      </Link>
      , <RelativeTime at={event.at} />
      {people && `, approved by ${people}`}
    </p>
  );
}

type Row = NonNullable<NonNullable<RowAt["pipeline"]>["state"]["row"]>;

/** Each value with the change that gave it. Of a wide row, first the leading columns and those that changed last. */
export function CellList({ name, row: { data, blame } }: { name: string; row: Row }) {
  const [whole, setWhole] = useState(false);
  const numberOf = ({ event }: Blame) => event?.snapshotNumber ?? 0;
  const oldest = Math.min(...blame.map(numberOf));
  const latest = blame
    .filter((cell) => numberOf(cell) > oldest)
    .sort((a, b) => numberOf(b) - numberOf(a))
    .slice(0, FEW);
  const shown = blame.filter((cell, at) => whole || at < FEW || latest.includes(cell));
  return (
    <>
      <dl className="cells">
        {shown.map((cell) => (
          <div key={cell.column} className={latest.includes(cell) ? "later" : undefined}>
            <dt>{cell.column}</dt>
            <dd className="mono">
              <Value value={fieldOf(data, cell.column)} />
            </dd>
            <dd>
              <Origin name={name} blame={cell} />
            </dd>
          </div>
        ))}
      </dl>
      {(whole || shown.length < blame.length) && (
        <div className="pager">
          <Button aria-expanded={whole} onClick={() => setWhole(!whole)}>
            {whole ? "Fewer columns" : `All ${counted(blame.length, "column")}`}
          </Button>
        </div>
      )}
    </>
  );
}

interface Props {
  pipeline: PipelineSummary;
  rowKey: RowKey;
  query: UseQueryResult<RowAt>;
}

/** The row at one moment. Beside its canonical string, this explains an update that didn't happen. */
export function Cells({ pipeline, rowKey, query }: Props) {
  const { params } = usePlace();
  const isSource = sideIn(params) === "SOURCE";
  return (
    <Card title="Values" hint="Each with the change that gave it">
      <div className="toolbar even">
        <SideSwitch pipeline={pipeline} />
        <MomentSelect
          pipeline={pipeline.name}
          label="Moment"
          newest
          value={momentIn(params.get("snapshot"))}
          onChange={(snapshot) => setParams({ snapshot })}
        />
      </div>
      <Loaded query={query}>
        {({ pipeline: found }) => {
          if (!found) return null;
          const { row, snapshotNumber } = found.state;
          const holder = isSource ? `Snapshot ${snapshotNumber} has` : "The destination then had";
          return (
            <>
              {row ? (
                <CellList name={pipeline.name} row={row} />
              ) : (
                <Empty icon="search" title={`${holder} no row with this key`} />
              )}
              {row && (
                <div className="card-body stack tight hashed">
                  <Canonical hash={row.hash} canonical={row.canonical} />
                  <p className="muted small">
                    A row changes when this string does. It leaves out NULLs, ignored columns and, by default, spaces
                    around text.
                  </p>
                </div>
              )}
              {isSource && pipeline.destination && !query.isPlaceholderData && (
                <div className="pager">
                  <span className="muted">As snapshot {snapshotNumber} has it</span>
                  <RestoreButton pipeline={pipeline} snapshot={snapshotNumber} rowKey={rowKey.value} />
                </div>
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}
