import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ErasePage } from "../audit/erase-page.tsx";
import { OnePipeline, type PipelineSummary } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { GroupPage } from "../groups/group-page.tsx";
import { HistoryPage } from "../history/history-page.tsx";
import { GatePage } from "../review/gate-page.tsx";
import { RunPage } from "../runs/run-page.tsx";
import { RunsPage } from "../runs/runs-page.tsx";
import { SettingsPage } from "../settings/settings-page.tsx";
import { paths } from "../shell/paths.ts";
import { useListed, useMay } from "../shell/viewer.ts";
import { TablePage } from "../table/table-page.tsx";
import { positiveInteger } from "../ui/format.ts";
import { Loaded, NotFound } from "../ui/states.tsx";
import { SubjectFrame } from "./subject-frame.tsx";

const TABS = { staging: "Staging", history: "Row history", gate: "Safety Gate", runs: "Runs", settings: "Settings" };
type Tab = keyof typeof TABS;

/** `segments` follow the pipeline's name in the path. */
function viewOf(pipeline: PipelineSummary, segments: string[]): [Tab | undefined, ReactNode] {
  const [section, id] = segments;
  const number = positiveInteger(id);
  const shape = [section, ...segments.slice(1).map(() => "*")].join("/");
  if (shape === "" || (shape === "snapshots/*" && number))
    return ["staging", <TablePage key="table" showing="rows" {...{ pipeline, number }} />];
  if (shape === "compare") return ["staging", <TablePage key="table" showing="changes" pipeline={pipeline} />];
  if (shape === "erase") return ["history", <ErasePage key="erase" pipeline={pipeline} />];
  if (shape === "history") return ["history", <HistoryPage key="history" pipeline={pipeline} />];
  if (shape === "gate") return ["gate", <GatePage key="gate" pipeline={pipeline} />];
  if (shape === "runs") return ["runs", <RunsPage key="runs" pipeline={pipeline} />];
  if (shape === "runs/*" && id) return ["runs", <RunPage key={id} pipeline={pipeline} id={id} />];
  if (shape === "settings") return ["settings", <SettingsPage key="settings" pipeline={pipeline} />];
  return [undefined, <NotFound key="none" title="There is no such page" />];
}

function Pipeline({ pipeline, segments }: { pipeline: PipelineSummary; segments: string[] }) {
  const [current, view] = viewOf(pipeline, segments);
  const readsRows = useMay("READ_ROWS");
  const tabs = (Object.keys(TABS) as Tab[])
    .filter((tab) => tab !== "history" || readsRows)
    .map((tab) => ({ label: TABS[tab], to: paths[tab](pipeline.name), current: tab === current }));
  return (
    <SubjectFrame subject={pipeline} tabs={tabs}>
      {view}
    </SubjectFrame>
  );
}

export function PipelinePage({ name, segments }: { name: string; segments: string[] }) {
  const query = useQuery(apiQuery(OnePipeline, { pipeline: name }));
  // A webhook's link gives a group's name where a pipeline's goes.
  const isGroup = useListed().groups.some((group) => group.name === name);
  if (isGroup) return <GroupPage name={name} segments={segments} />;
  return (
    <Loaded query={query}>
      {({ pipeline }) =>
        pipeline ? (
          <Pipeline pipeline={pipeline} segments={segments} />
        ) : (
          <NotFound title={`There is no pipeline named ${name}`}>
            It may have been renamed, or be outside what you may see.
          </NotFound>
        )
      }
    </Loaded>
  );
}
