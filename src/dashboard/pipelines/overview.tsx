import { useQuery } from "@tanstack/react-query";
import { Overview } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { paths } from "../shell/paths.ts";
import { Link, setParams, usePlace } from "../shell/router.tsx";
import { useTitle } from "../shell/title.ts";
import { STATES } from "../ui/badges.tsx";
import { SearchField, Segments } from "../ui/fields.tsx";
import { counted } from "../ui/format.ts";
import { Empty, Loaded, Notice } from "../ui/states.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { SyncButton } from "./actions.tsx";
import { CompactProgress } from "./progress.tsx";
import { ChartLegend, RunChart } from "./run-chart.tsx";
import { Health, isFailing, NextRun, Route } from "./status.tsx";

type Pipeline = Overview["pipelines"][number];

const FILTERS = [
  { value: "", label: "All", keeps: () => true },
  { value: "held", label: "Needs review", keeps: ({ heldRun }: Pipeline) => heldRun !== null },
  { value: "failing", label: "Failing", keeps: isFailing },
];

function PipelineRow({ pipeline }: { pipeline: Pipeline }) {
  const { name, lastRun, activeRun, heldRun, status } = pipeline;
  const rowless = pipeline.vanished ? "Table is gone" : "Changed columns";
  return (
    <tr>
      <th scope="row">
        <Link className="name" to={paths.staging(name)}>
          {name}
        </Link>
        <div className="muted small">
          <Route pipeline={pipeline} />
        </div>
      </th>
      <td className="health">
        <Health pipeline={pipeline} />
      </td>
      <td data-label="Last run">
        {lastRun ? (
          <Link className="lines" to={paths.run(name, lastRun.id)} title={lastRun.error ?? undefined}>
            <RelativeTime at={lastRun.finishedAt ?? lastRun.queuedAt} />
            <span className="muted small">{STATES[lastRun.status].word}</span>
          </Link>
        ) : (
          <span className="muted">Never</span>
        )}
      </td>
      <td data-label="Next run">
        <NextRun pipeline={pipeline} />
      </td>
      <td data-label="To review">
        {heldRun ? (
          <Link className="lines" to={paths.gate(name)}>
            <span className="link">{status.held > 0 ? counted(status.held, "change") : rowless}</span>
            {status.heldSince && (
              <span className="muted small">
                Held <RelativeTime at={status.heldSince} />
              </span>
            )}
          </Link>
        ) : (
          <span className="muted">Nothing</span>
        )}
      </td>
      <td className="activity">
        {activeRun ? <CompactProgress run={activeRun} /> : <RunChart runs={pipeline.runs.nodes} />}
      </td>
      <td className="actions">
        <SyncButton pipeline={pipeline} />
      </td>
    </tr>
  );
}

const searchNames = (text: string) => setParams({ search: text || null }, { replace: true });

function PipelineTable({ pipelines }: Pick<Overview, "pipelines">) {
  const { params } = usePlace();
  const search = params.get("search") ?? "";
  const filter = FILTERS.find(({ value }) => value === params.get("show"));
  const shown = pipelines.filter(
    (each) => each.name.toLowerCase().includes(search.toLowerCase()) && (filter?.keeps(each) ?? true),
  );
  return (
    <>
      <div className="toolbar">
        <Segments
          label="Show"
          value={filter?.value ?? ""}
          choices={FILTERS.map(({ keeps, ...choice }) => ({ ...choice, count: pipelines.filter(keeps).length }))}
          onChange={(show) => setParams({ show: show || null })}
        />
        <span className="push" />
        <SearchField label="Search pipelines" value={search} onSearch={searchNames} />
      </div>
      {shown.length === 0 ? (
        <Empty icon="search" title="No pipeline matches" />
      ) : (
        <table className="table pipelines">
          <thead>
            <tr>
              <th>Pipeline</th>
              <th>Health</th>
              <th>Last run</th>
              <th>Next run</th>
              <th>To review</th>
              <th>Changes per run</th>
              <th>
                <span className="unshown">Actions</span>
              </th>
            </tr>
          </thead>
          <tbody>
            {shown.map((pipeline) => (
              <PipelineRow key={pipeline.name} pipeline={pipeline} />
            ))}
          </tbody>
        </table>
      )}
      <footer className="pager">
        <ChartLegend />
      </footer>
    </>
  );
}

/** A group is shown by its tables, which its first run finds. */
function NewGroup({ group }: { group: Overview["groups"][number] }) {
  const { name, lastRun } = group;
  return (
    <Notice tone={lastRun?.error ? "bad" : "warn"} action={<SyncButton pipeline={group} />}>
      <strong>The group {name} has no tables until it is synced.</strong>{" "}
      {lastRun && `${STATES[lastRun.status].word}. ${lastRun.error ?? ""}`}
    </Notice>
  );
}

export function OverviewPage() {
  useTitle("Pipelines");
  const query = useQuery(apiQuery(Overview, {}));
  const newGroups =
    query.data?.groups.filter(({ configured, pipelines }) => configured && pipelines.length === 0) ?? [];
  return (
    <div className="page content stack">
      <h1>Pipelines</h1>
      {newGroups.map((group) => (
        <NewGroup key={group.name} group={group} />
      ))}
      <section className="card">
        <Loaded query={query}>
          {({ pipelines }) =>
            pipelines.length > 0 ? (
              <PipelineTable pipelines={pipelines} />
            ) : (
              <Empty icon="layers" title="No pipelines yet">
                {newGroups.length === 0 && (
                  <>
                    Add one under <code>sync</code> in the configuration, and start Rowtrail again.
                  </>
                )}
              </Empty>
            )
          }
        </Loaded>
      </section>
    </div>
  );
}
