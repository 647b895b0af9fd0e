import { useState } from "react";
import { StatsSummary } from "../changes/kinds.tsx";
import type { ListedSnapshot, Page } from "../client/operations.generated.ts";
import { paths } from "../shell/paths.ts";
import { Link, navigate, usePlace, withParams } from "../shell/router.tsx";
import { Button } from "../ui/button.tsx";
import { counted } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { Pager } from "../ui/pager.tsx";
import { Time } from "../ui/time.tsx";

interface Props {
  name: string;
  snapshots: { nodes: ListedSnapshot[]; pageInfo: Page };
  current: number | undefined;
}

export function SnapshotList({ name, snapshots: { nodes, pageInfo }, current }: Props) {
  const { params } = usePlace();
  const [ticked, setTicked] = useState<number[]>([]);
  // Until two are ticked, the open snapshot and the one before it stand in.
  const before = nodes.filter(({ number }) => number < (current ?? 0)).map(({ number }) => number);
  const candidates = new Set([...ticked, current ?? [], ...before, ...nodes.map(({ number }) => number)].flat());
  const [from, to] = [...candidates].slice(0, 2).sort((a, b) => a - b);
  const tick = (number: number, on: boolean) =>
    setTicked(on ? [...ticked.slice(-1), number] : ticked.filter((each) => each !== number));
  const kept = { search: params.get("search"), columns: params.get("columns"), older: params.get("older") };
  return (
    <section className="card snapshots" aria-label="Snapshots">
      <div className="card-head">
        <h2>Snapshots</h2>
        <span className="push" />
        <Button icon="compare" disabled={!to} onClick={() => from && to && navigate(paths.compare(name, from, to))}>
          {to ? `Compare ${from} and ${to}` : "Compare"}
        </Button>
      </div>
      <ul className="scroller">
        {nodes.map(({ number, createdAt, rowCount, chunkCount, label, stats }) => (
          <li key={number}>
            <input
              type="checkbox"
              aria-label={`Compare snapshot ${number}`}
              title="Tick two to compare"
              checked={ticked.includes(number)}
              onChange={(event) => tick(number, event.target.checked)}
            />
            <Link to={withParams(paths.snapshot(name, number), kept)} aria-current={number === current || undefined}>
              <span className="row">
                <strong>Snapshot {number}</strong>
                <StatsSummary stats={stats} />
              </span>
              <span className="row muted small">
                <Time at={createdAt} />
                <span>
                  {counted(rowCount, "row")} · {counted(chunkCount, "chunk")}
                </span>
              </span>
              {label !== null && (
                <span className="inline small toned info whole-line">
                  <Icon name="pin" />
                  <span className="unshown">Pinned:</span>
                  {label}
                </span>
              )}
            </Link>
          </li>
        ))}
      </ul>
      <Pager pageInfo={pageInfo} param="older" />
    </section>
  );
}
