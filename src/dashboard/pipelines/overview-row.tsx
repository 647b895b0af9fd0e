import type { ChartedRun } from "../client/operations.generated.ts";
import { withoutFlags } from "../client/wording.ts";
import { pathsOf } from "../shell/paths.ts";
import { Link } from "../shell/router.tsx";
import { STATES } from "../ui/badges.tsx";
import { counted } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { SyncButton } from "./actions.tsx";
import type { Entry } from "./overview-entries.ts";
import { CompactProgress } from "./progress.tsx";
import { RunChart } from "./run-chart.tsx";
import { Health, isFailing, NextRun, Route, type Subject } from "./status.tsx";

export function ToReview({ subject }: { subject: Subject }) {
  const { name, heldRun, status, vanished, isGroup } = subject;
  if (!heldRun) return <span className="muted">Nothing</span>;
  const rowless = vanished ? "Table is gone" : isGroup ? "Changed tables" : "Changed columns";
  return (
    <Link className="lines" to={pathsOf(subject).gate(name)}>
      <span className="link">{status.held > 0 ? counted(status.held, "change") : rowless}</span>{" "}
      {status.heldSince && (
        <span className="muted small">
          Held <RelativeTime at={status.heldSince} />
        </span>
      )}
    </Link>
  );
}

interface Props {
  entry: Entry;
  subject: Subject & { runs: { nodes: ChartedRun[] } };
  onToggle(): void;
}

export function OverviewRow({ entry: { tables, nested }, subject, onToggle }: Props) {
  const { name, lastRun, activeRun, status } = subject;
  const paths = pathsOf(subject);
  const problem = nested ? null : (status.configurationError ?? (isFailing(subject) && lastRun?.error));
  return (
    <tr className={nested ? "nested" : undefined}>
      <th scope="row">
        <Link className="name" to={paths.home(name)}>
          {name}
        </Link>
        {!nested && (
          <div className="row muted small">
            <Route pipeline={subject} />
            {tables?.count === 0 && <span>Its first sync finds its tables</span>}
            {tables && tables.count > 0 && (
              <button type="button" className="link fold" aria-expanded={tables.open} onClick={onToggle}>
                <Icon name={tables.open ? "down" : "right"} />
                {counted(tables.count, "table")}
              </button>
            )}
          </div>
        )}
        {problem && <p className="problem toned bad small">{withoutFlags(problem)}</p>}
      </th>
      <td className="health">
        <Health pipeline={subject} />
      </td>
      <td data-label="To review">
        <ToReview subject={subject} />
      </td>
      <td data-label="Last run">
        {lastRun ? (
          <Link className="lines" to={paths.run(name, lastRun.id)}>
            <RelativeTime at={lastRun.finishedAt ?? lastRun.queuedAt} />{" "}
            <span className="muted small">{STATES[lastRun.status].word}</span>
          </Link>
        ) : (
          <span className="muted">Never</span>
        )}
      </td>
      <td data-label={nested ? undefined : "Next run"}>{!nested && <NextRun pipeline={subject} />}</td>
      <td className="activity">
        {activeRun ? <CompactProgress run={activeRun} /> : <RunChart runs={subject.runs.nodes} />}
      </td>
      <td className="actions">{!nested && <SyncButton pipeline={subject} />}</td>
    </tr>
  );
}
