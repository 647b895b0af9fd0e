import { useQuery } from "@tanstack/react-query";
import { StatsSummary } from "../changes/kinds.tsx";
import { OneRun, type PipelineSummary } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { CancelButton } from "../pipelines/actions.tsx";
import { DecisionList } from "../review/decisions.tsx";
import { PlanList } from "../review/plan-list.tsx";
import { paths } from "../shell/paths.ts";
import { Link } from "../shell/router.tsx";
import { useMay } from "../shell/viewer.ts";
import { StateBadge } from "../ui/badges.tsx";
import { LinkButton } from "../ui/button.tsx";
import { Crumbs } from "../ui/crumbs.tsx";
import { Facts } from "../ui/facts.tsx";
import { formatCount, shortId } from "../ui/format.ts";
import { Loaded, NotFound, Notice } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { durationOf } from "./runs-page.tsx";

interface Props {
  pipeline: PipelineSummary;
  run: NonNullable<OneRun["run"]>;
}

function RunFacts({ pipeline: { name }, run }: Props) {
  const { snapshot, snapshotNumber, supersededBy, revertedRun } = run;
  const link = (to: string, text: string) => (
    <Link className="link" to={to}>
      {text}
    </Link>
  );
  return (
    <Facts
      facts={{
        Status: <StateBadge state={run.status} />,
        "Triggered by": `${run.triggeredBy}${run.reconcile ? ", to reconcile" : ""}`,
        [run.startedAt ? "Started" : "Queued"]: <Time at={run.startedAt ?? run.queuedAt} />,
        "Cancelled by": run.status === "CANCELLED" && run.cancelledBy,
        Took: durationOf(run),
        "Rows read": run.progress.rowsRead > 0 && formatCount(run.progress.rowsRead),
        Sealed: snapshot
          ? link(paths.snapshot(name, snapshot.number), `Snapshot ${snapshot.number}`)
          : snapshotNumber && `Snapshot ${snapshotNumber}, since purged`,
        Restores:
          run.restoredSnapshot === 0
            ? "The destination as it was found"
            : run.restoredSnapshot && `Snapshot ${run.restoredSnapshot}`,
        Reverts: revertedRun && link(paths.run(name, revertedRun.id), `Run ${shortId(revertedRun.id)}`),
        Changes: run.stats && <StatsSummary stats={run.stats} />,
        "Superseded by": supersededBy && link(paths.run(name, supersededBy.id), shortId(supersededBy.id)),
        Id: <span className="mono">{run.id}</span>,
      }}
    />
  );
}

function Run({ pipeline, run }: Props) {
  const { name } = pipeline;
  const readsRows = useMay("READ_ROWS");
  return (
    <div className="stack">
      <div className="row">
        <Crumbs parent="Runs" to={paths.runs(name)}>
          Run <span className="mono">{shortId(run.id)}</span>
        </Crumbs>
        <span className="push" />
        {run.status === "QUEUED" && run.id !== pipeline.activeRun?.id && <CancelButton run={run.id} />}
        {run.snapshot && (
          <LinkButton icon="compare" to={paths.diff(name, run.snapshot.number)}>
            What the source changed
          </LinkButton>
        )}
      </div>
      {run.error && <Notice tone="bad">{run.error}</Notice>}
      {run.warnings.length > 0 && <Notice tone="warn">{run.warnings.join("\n")}</Notice>}
      {run.reasons.length > 0 && (
        <Notice tone="warn" action={<LinkButton to={paths.gate(name)}>Open the Safety Gate</LinkButton>}>
          {run.reasons.join("\n")}
        </Notice>
      )}
      <section className="card card-body">
        <RunFacts pipeline={pipeline} run={run} />
      </section>
      {run.decisions.length > 0 && (
        <section className="card">
          <div className="card-head">
            <h2>Decisions</h2>
          </div>
          <DecisionList name={name} decisions={run.decisions} />
        </section>
      )}
      {readsRows && (run.planSummary?.total ?? 0) > 0 && (
        <section className="card">
          <div className="card-head">
            <h2>Plan</h2>
            <span className="muted">What the destination needed</span>
          </div>
          <PlanList pipeline={pipeline} run={run.id} only={{}} said={run.reasons} />
        </section>
      )}
    </div>
  );
}

export function RunPage({ pipeline, id }: { pipeline: PipelineSummary; id: string }) {
  return (
    <Loaded query={useQuery(apiQuery(OneRun, { id }))}>
      {({ run }) =>
        run?.pipeline.name === pipeline.name ? (
          <Run pipeline={pipeline} run={run} />
        ) : (
          <NotFound title="This pipeline has no such run" />
        )
      }
    </Loaded>
  );
}
