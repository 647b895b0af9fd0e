import { useQuery } from "@tanstack/react-query";
import { totalOf } from "../changes/kinds.tsx";
import { TableRuns } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { Reasons } from "../review/reasons.tsx";
import { paths } from "../shell/paths.ts";
import { Link } from "../shell/router.tsx";
import { StateBadge } from "../ui/badges.tsx";
import { Card } from "../ui/card.tsx";
import { Counts } from "../ui/counts.tsx";
import { nameInGroup } from "../ui/format.ts";
import { usePaged } from "../ui/paged.ts";
import { Pager } from "../ui/pager.tsx";
import { Loaded } from "../ui/states.tsx";

/** Each table's part of a group's run, first those with warnings, and then those with most changes. */
export function TableRunList({ group, run }: { group: string; run: string }) {
  const query = useQuery(apiQuery(TableRuns, { run, warned: true }, [group]));
  const parts = (query.data?.run?.groupRun?.runs ?? []).toSorted(
    (a, b) =>
      (b.warnings?.length ?? 0) - (a.warnings?.length ?? 0) ||
      (b.stats ? totalOf(b.stats) : 0) - (a.stats ? totalOf(a.stats) : 0),
  );
  const { items, pager } = usePaged(parts, 25);
  return (
    <Card title="Tables" hint="Each has its own plan and decisions">
      <Loaded query={query}>
        {() =>
          items.length === 0 ? (
            <p className="card-body muted">It hasn't reached any table.</p>
          ) : (
            <>
              <ol className="records parts">
                {items.map(({ id, status, pipeline, stats, warnings = [] }) => (
                  <li key={id}>
                    <span>
                      <StateBadge state={status} />
                    </span>
                    <Link className="link" to={paths.run(pipeline.name, id)}>
                      {nameInGroup(pipeline.name)}
                    </Link>
                    <span>{stats && <Counts stats={stats} />}</span>
                    <div className="note">
                      <Reasons label="Warnings" reasons={[...new Set(warnings)]} />
                    </div>
                  </li>
                ))}
              </ol>
              <Pager {...pager} noun="table" />
            </>
          )
        }
      </Loaded>
    </Card>
  );
}
