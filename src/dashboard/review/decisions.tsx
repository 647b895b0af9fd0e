import { useQuery } from "@tanstack/react-query";
import { type Decision, Decisions } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { paths } from "../shell/paths.ts";
import { Link, usePlace } from "../shell/router.tsx";
import { Badge, StateBadge } from "../ui/badges.tsx";
import { Counts } from "../ui/counts.tsx";
import { listed, shortId } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { Pager } from "../ui/pager.tsx";
import { Loaded } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";

export function Reasons({ reasons }: { reasons: readonly string[] }) {
  if (reasons.length === 0) return null;
  return (
    <ul className="reasons" aria-label="Reasons">
      {reasons.map((reason) => (
        <li key={reason}>
          <Icon name="alert" />
          {reason}
        </li>
      ))}
    </ul>
  );
}

export function DecisionList({ name, decisions }: { name: string; decisions: readonly Decision[] }) {
  return (
    <ol className="records decisions">
      {decisions.map(({ cursor, at, verdict, decidedBy, comment, reasons, stats, run, ...approval }) => (
        <li key={cursor}>
          <span>
            {approval.pending ? (
              <Badge tone="info" icon="clock">
                Approved {approval.approvedBy.length} of {approval.approvalsNeeded}
              </Badge>
            ) : (
              <StateBadge state={verdict} />
            )}
          </span>
          <span>
            {decidedBy === null ? (
              <span className="muted">by the policy</span>
            ) : (
              <>
                by <strong>{decidedBy}</strong>
              </>
            )}
          </span>
          <Counts stats={stats} none="No rows" />
          <div className="note">
            {comment && <q>{comment}</q>}
            {approval.approvedBy.length > 1 && <p className="small">Approved by {listed(approval.approvedBy)}</p>}
            {reasons.length > 0 && <p className="muted small">{reasons.join(". ")}</p>}
          </div>
          <Link className="link mono" to={paths.run(name, run.id)}>
            <span className="unshown">Run </span>
            {shortId(run.id)}
          </Link>
          <span className="muted">
            <Time at={at} />
          </span>
        </li>
      ))}
    </ol>
  );
}

export function PastDecisions({ name }: { name: string }) {
  const query = useQuery(apiQuery(Decisions, { pipeline: name, after: usePlace().params.get("earlier") }));
  return (
    <section className="card" aria-label="Past decisions">
      <div className="card-head">
        <h2>Past decisions</h2>
      </div>
      <Loaded query={query}>
        {({ pipeline }) =>
          pipeline?.decisions.nodes.length ? (
            <>
              <DecisionList name={name} decisions={pipeline.decisions.nodes} />
              <Pager pageInfo={pipeline.decisions.pageInfo} param="earlier" />
            </>
          ) : (
            <p className="card-body muted">None yet.</p>
          )
        }
      </Loaded>
    </section>
  );
}
