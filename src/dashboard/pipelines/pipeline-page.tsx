import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ComparePage } from "../changes/compare-page.tsx";
import { OnePipeline, type PipelineSummary } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { HistoryPage } from "../history/history-page.tsx";
import { GatePage } from "../review/gate-page.tsx";
import { RunPage } from "../runs/run-page.tsx";
import { RunsPage } from "../runs/runs-page.tsx";
import { SettingsPage } from "../settings/settings-page.tsx";
import { paths } from "../shell/paths.ts";
import { Link } from "../shell/router.tsx";
import { useTitle } from "../shell/title.ts";
import { useMay } from "../shell/viewer.ts";
import { StagingPage } from "../staging/staging-page.tsx";
import { LinkButton } from "../ui/button.tsx";
import { formatCount, positiveInteger } from "../ui/format.ts";
import { Loaded, NotFound, Notice } from "../ui/states.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { PauseButton, SyncButton } from "./actions.tsx";
import { ProgressCard } from "./progress.tsx";
import { Health, isFailing, Route } from "./status.tsx";

const TABS = { staging: "Staging", history: "Row history", gate: "Safety Gate", runs: "Runs", settings: "Settings" };
type Tab = keyof typeof TABS;

/** `segments` follow the pipeline's name in the path. */
function viewOf(pipeline: PipelineSummary, segments: string[]): [Tab | undefined, ReactNode] {
  const [section, id] = segments;
  const number = positiveInteger(id);
  const shape = [section, ...segments.slice(1).map(() => "*")].join("/");
  if (shape === "" || (shape === "snapshots/*" && number))
    return ["staging", <StagingPage key="staging" {...{ pipeline, number }} />];
  if (shape === "compare") return ["staging", <ComparePage key="compare" pipeline={pipeline} />];
  if (shape === "history") return ["history", <HistoryPage key="history" pipeline={pipeline} />];
  if (shape === "gate") return ["gate", <GatePage key="gate" pipeline={pipeline} />];
  if (shape === "runs") return ["runs", <RunsPage key="runs" pipeline={pipeline} />];
  if (shape === "runs/*" && id) return ["runs", <RunPage key={id} pipeline={pipeline} id={id} />];
  if (shape === "settings") return ["settings", <SettingsPage key="settings" pipeline={pipeline} />];
  return [undefined, <NotFound key="none" title="There is no such page" />];
}

function Tabs({ pipeline: { name, heldRun, status }, current }: { pipeline: PipelineSummary; current?: Tab }) {
  const readsRows = useMay("READ_ROWS");
  const tabs = (Object.keys(TABS) as Tab[]).filter((tab) => tab !== "history" || readsRows);
  return (
    <nav className="tabs" aria-label="Views">
      {tabs.map((tab) => (
        <Link key={tab} to={paths[tab](name)} aria-current={tab === current ? "page" : undefined}>
          {TABS[tab]}
          {tab === "gate" && heldRun && (
            <span className="badge warn">{status.held > 0 ? formatCount(status.held) : "!"}</span>
          )}
        </Link>
      ))}
    </nav>
  );
}

function Pipeline({ pipeline, segments }: { pipeline: PipelineSummary; segments: string[] }) {
  const { name, lastRun, activeRun, status } = pipeline;
  const [tab, view] = viewOf(pipeline, segments);
  useTitle(tab ? TABS[tab] : "Not found", name);
  return (
    <>
      <div className="masthead">
        <div className="page">
          <div className="title">
            <div className="stack tight">
              <div className="row">
                <h1>{name}</h1>
                <Health pipeline={pipeline} />
              </div>
              <p className="row muted meta">
                <Route pipeline={pipeline} />
                {lastRun && (
                  <span>
                    Last run <RelativeTime at={lastRun.finishedAt ?? lastRun.queuedAt} />
                  </span>
                )}
                {status.paused && <span>Schedule paused</span>}
                {status.nextRunAt && (
                  <span>
                    Next run <RelativeTime at={status.nextRunAt} />
                  </span>
                )}
              </p>
            </div>
            <div className="row">
              <PauseButton pipeline={pipeline} />
              <SyncButton pipeline={pipeline} primary={tab !== "gate"} />
            </div>
          </div>
          <Tabs pipeline={pipeline} current={tab} />
        </div>
      </div>
      <div className="page content stack">
        {activeRun && <ProgressCard run={activeRun} />}
        {lastRun && isFailing(pipeline) && tab !== "runs" && (
          <Notice tone="bad" action={<LinkButton to={paths.run(name, lastRun.id)}>See the run</LinkButton>}>
            <strong>The last run failed.</strong> {lastRun.error}
          </Notice>
        )}
        {view}
      </div>
    </>
  );
}

export function PipelinePage({ name, segments }: { name: string; segments: string[] }) {
  return (
    <Loaded query={useQuery(apiQuery(OnePipeline, { pipeline: name }))}>
      {({ pipeline }) =>
        pipeline ? (
          <Pipeline pipeline={pipeline} segments={segments} />
        ) : (
          <NotFound title={`There is no pipeline named ${name}`}>
            It may have been renamed, or be outside your token's scope.
          </NotFound>
        )
      }
    </Loaded>
  );
}
