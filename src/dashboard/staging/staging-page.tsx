import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { type PipelineSummary, Staging } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { paths } from "../shell/paths.ts";
import { navigate, usePlace, withParams } from "../shell/router.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { SnapshotCard } from "./snapshot-card.tsx";
import { SnapshotList } from "./snapshot-list.tsx";

/** Without a number it follows the newest snapshot. */
export function StagingPage({ pipeline, number }: { pipeline: PipelineSummary; number?: number }) {
  const { name } = pipeline;
  const { params, trail } = usePlace();
  const query = useQuery(apiQuery(Staging, { pipeline: name, number, older: params.get("older") }));
  const newest = number === undefined && !query.isPlaceholderData ? query.data?.pipeline?.snapshot?.number : undefined;
  // Once the reader searches or turns a page, the next sync must not swap the snapshot under them.
  useEffect(() => {
    if (newest && params.size > 0)
      navigate(withParams(paths.snapshot(name, newest), {}, params), { replace: true, trail });
  }, [name, newest, params, trail]);
  return (
    <Loaded query={query}>
      {({ pipeline: found }) =>
        !found || (found.snapshots.nodes.length === 0 && !found.snapshot) ? (
          <section className="card">
            <Empty icon="layers" title="No snapshots yet">
              Each sync stages the source's rows here, as a snapshot that never changes.
            </Empty>
          </section>
        ) : (
          <div className="staging">
            <SnapshotList name={name} snapshots={found.snapshots} current={number ?? found.snapshot?.number} />
            {found.snapshot ? (
              <SnapshotCard key={found.snapshot.number} pipeline={pipeline} snapshot={found.snapshot} />
            ) : (
              <section className="card">
                <Empty icon="layers" title={`There is no snapshot ${number ?? ""}`}>
                  Retention may have purged it. Its changes are still in each row's history.
                </Empty>
              </section>
            )}
          </div>
        )
      }
    </Loaded>
  );
}
