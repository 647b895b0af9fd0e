import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { OneGroup } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import type { Subject } from "../pipelines/status.tsx";
import { SubjectFrame } from "../pipelines/subject-frame.tsx";
import { GatePage } from "../review/gate-page.tsx";
import { RunPage } from "../runs/run-page.tsx";
import { RunsPage } from "../runs/runs-page.tsx";
import { groupPaths } from "../shell/paths.ts";
import { Loaded, NotFound } from "../ui/states.tsx";
import { TablesPage } from "./tables-page.tsx";

const TABS = { home: "Tables", gate: "Safety Gate", runs: "Runs" };
type Tab = keyof typeof TABS;

/** `segments` follow the group's name in the path. */
function viewOf(group: Subject, segments: string[]): [Tab | undefined, ReactNode] {
  const [section, id] = segments;
  const shape = [section, ...segments.slice(1).map(() => "*")].join("/");
  if (shape === "") return ["home", <TablesPage key="tables" group={group} />];
  if (shape === "gate") return ["gate", <GatePage key="gate" pipeline={group} />];
  if (shape === "runs") return ["runs", <RunsPage key="runs" pipeline={group} />];
  if (shape === "runs/*" && id) return ["runs", <RunPage key={id} pipeline={group} id={id} />];
  return [undefined, <NotFound key="none" title="There is no such page" />];
}

function Group({ group, segments }: { group: Subject; segments: string[] }) {
  const [current, view] = viewOf(group, segments);
  const tabs = (Object.keys(TABS) as Tab[]).map((tab) => ({
    label: TABS[tab],
    to: groupPaths[tab](group.name),
    current: tab === current,
  }));
  return (
    <SubjectFrame subject={group} tabs={tabs}>
      {view}
    </SubjectFrame>
  );
}

export function GroupPage({ name, segments }: { name: string; segments: string[] }) {
  return (
    <Loaded query={useQuery(apiQuery(OneGroup, { pipeline: name }))}>
      {({ group }) =>
        group ? (
          <Group group={{ ...group, isGroup: true }} segments={segments} />
        ) : (
          <NotFound title={`There is no group named ${name}`}>
            It may have been renamed, or be outside what you may see.
          </NotFound>
        )
      }
    </Loaded>
  );
}
