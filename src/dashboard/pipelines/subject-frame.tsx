import type { ReactNode } from "react";
import { withoutFlags } from "../client/wording.ts";
import { Masthead, type Tab } from "../shell/masthead.tsx";
import { groupPaths, pathsOf } from "../shell/paths.ts";
import { Link } from "../shell/router.tsx";
import { useTitle } from "../shell/title.ts";
import { LinkButton } from "../ui/button.tsx";
import { formatCount, nameInGroup } from "../ui/format.ts";
import { Notice } from "../ui/states.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { RunControls } from "./actions.tsx";
import { ProgressCard } from "./progress.tsx";
import { Health, isFailing, isPaused, Route, type Subject } from "./status.tsx";

function Title({ subject: { name, group, isGroup } }: { subject: Subject }) {
  if (isGroup || !group) return name;
  return (
    <>
      <Link className="parent" to={groupPaths.home(group.name)} title={`The group ${group.name}`}>
        {group.name}
      </Link>
      .{nameInGroup(name)}
    </>
  );
}

function Meta({ subject }: { subject: Subject }) {
  const { lastRun, status } = subject;
  return (
    <>
      <Route pipeline={subject} />
      {lastRun && (
        <span>
          Last run <RelativeTime at={lastRun.finishedAt ?? lastRun.queuedAt} />
        </span>
      )}
      {isPaused(subject) && <span>Schedule paused</span>}
      {status.nextRunAt && (
        <span>
          Next run <RelativeTime at={status.nextRunAt} />
        </span>
      )}
    </>
  );
}

/** What is around every view of a pipeline or a group: how it stands, and what is wrong with it now. */
export function SubjectFrame({ subject, tabs, children }: { subject: Subject; tabs: Tab[]; children: ReactNode }) {
  const { name, lastRun, activeRun, heldRun, status } = subject;
  const paths = pathsOf(subject);
  const current = tabs.find((tab) => tab.current);
  useTitle(current?.label ?? "Not found", name);
  const waiting = heldRun && <span className="badge warn">{status.held > 0 ? formatCount(status.held) : "!"}</span>;
  const saysItItself = current?.to === paths.runs(name);
  return (
    <Masthead
      title={<Title subject={subject} />}
      badge={<Health pipeline={subject} />}
      meta={<Meta subject={subject} />}
      actions={subject.configured && <RunControls pipeline={subject} primary={!heldRun} />}
      tabs={tabs.map((tab) => (tab.to === paths.gate(name) ? { ...tab, badge: waiting } : tab))}
    >
      {activeRun && <ProgressCard run={activeRun} />}
      {status.configurationError ? (
        <Notice tone="bad">
          <strong>It can't run on this server.</strong> {status.configurationError}
        </Notice>
      ) : (
        lastRun &&
        isFailing(subject) &&
        !activeRun &&
        !saysItItself && (
          <Notice tone="bad" action={<LinkButton to={paths.run(name, lastRun.id)}>See the run</LinkButton>}>
            <strong>The last run failed.</strong> {withoutFlags(lastRun.error ?? "")}
          </Notice>
        )
      )}
      {children}
    </Masthead>
  );
}
