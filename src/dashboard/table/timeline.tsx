import type { UseQueryResult } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { KINDS, StatsSummary, totalOf } from "../changes/kinds.tsx";
import type { ListedSnapshot, Stats, TableTimeline } from "../client/operations.generated.ts";
import { Link, setParams, usePlace } from "../shell/router.tsx";
import { Card } from "../ui/card.tsx";
import { Select } from "../ui/fields.tsx";
import { formatTime } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { Pager } from "../ui/pager.tsx";
import { Loaded } from "../ui/states.tsx";

const snapshotsIn = (data: TableTimeline | undefined) => data?.pipeline?.snapshots ?? data?.pipeline?.changedSnapshots;

/** The scale is logarithmic, so that three changes still show beside a first load. */
function Bars({ stats, most }: { stats: Stats; most: number }) {
  return (
    <span className="bars" aria-hidden="true">
      {KINDS.map(({ stat, tone }) => (
        <span
          key={stat}
          className={stats[stat] > 0 ? tone : undefined}
          style={{ height: `${(100 * Math.log1p(stats[stat])) / Math.log1p(most)}%` }}
        />
      ))}
    </span>
  );
}

interface Props {
  query: UseQueryResult<TableTimeline>;
  current: number | undefined;
  linkTo(number: number): string;
}

function Strip({ nodes, current, linkTo }: Omit<Props, "query"> & { nodes: ListedSnapshot[] }) {
  const strip = useRef<HTMLOListElement>(null);
  const place = nodes.findIndex(({ number }) => number === current);
  useEffect(() => {
    const [all, item] = [strip.current, strip.current?.children[Math.max(place, 0)]];
    if (!all || !(item instanceof HTMLElement)) return;
    all.scrollLeft = Math.min(
      item.offsetLeft,
      Math.max(all.scrollLeft, item.offsetLeft + item.offsetWidth - all.clientWidth),
    );
  }, [place]);
  const most = Math.max(1, ...nodes.map(({ stats }) => totalOf(stats)));
  return (
    <ol ref={strip} className="moments scroller">
      {nodes.map(({ number, createdAt, label, stats }) => (
        <li key={number}>
          <Link to={linkTo(number)} aria-current={number === current || undefined}>
            <span className="row">
              <Bars stats={stats} most={most} />
              {totalOf(stats) > 0 ? <StatsSummary stats={stats} /> : <span className="muted">No row changed</span>}
            </span>
            <strong>Snapshot {number}</strong>
            <time className="muted small" dateTime={createdAt}>
              {formatTime(createdAt).slice(0, 16)}
            </time>
            {label !== null && (
              <span className="inline small toned info">
                <Icon name="pin" />
                <span className="unshown">Pinned:</span>
                {label}
              </span>
            )}
          </Link>
        </li>
      ))}
    </ol>
  );
}

const LISTS = [
  { value: "", label: "Runs with changes" },
  { value: "retained", label: "Retained snapshots" },
];

/** What each run found changed in the source, to pick a moment from. */
export function Timeline({ query, ...props }: Props) {
  const { params } = usePlace();
  return (
    <Card
      title="Timeline"
      hint={<span className="wide-only">What each run found in the source, newest first</span>}
      actions={
        <Select
          label="Snapshots to list"
          choices={LISTS}
          value={params.get("list") ?? ""}
          onChange={(list) => setParams({ list: list || null, older: null, olderAt: null })}
        />
      }
    >
      <Loaded query={query}>
        {(data) => {
          const page = snapshotsIn(data);
          if (!page?.nodes.length) return <p className="card-body muted">None that history still has.</p>;
          return (
            <>
              <Strip nodes={page.nodes} {...props} />
              <Pager pageInfo={page.pageInfo} param="older" shown={page.nodes.length} noun="snapshot" />
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}
