import { useQuery } from "@tanstack/react-query";
import { FieldDiff } from "../changes/field-diff.tsx";
import { ParamFilter } from "../changes/filters.tsx";
import { KindBadge } from "../changes/kinds.tsx";
import type { JsonObject } from "../client/json.ts";
import { type PipelineSummary, RowTimeline, type TimelineEvent } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { paths } from "../shell/paths.ts";
import { Link, usePlace } from "../shell/router.tsx";
import { STATES, StateBadge } from "../ui/badges.tsx";
import { listed, shortId } from "../ui/format.ts";
import { Pager } from "../ui/pager.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";

function Outcome({ name, outcome }: { name: string; outcome: TimelineEvent["outcome"] }) {
  if (!outcome)
    return (
      <p className="muted small">
        This change wasn't delivered on its own: a later one overtook it, or the destination didn't need it.
      </p>
    );
  const { state, decision, deliveredAt } = outcome;
  return (
    <div className="outcome small">
      <span title={deliveredAt ?? undefined}>
        <StateBadge state={state} />
      </span>
      {decision && (
        <p className="muted">
          {STATES[decision.verdict].word} by {listed(decision.approvedBy) || (decision.decidedBy ?? "the policy")}
          {decision.comment && <q>{decision.comment}</q>}
        </p>
      )}
      {state === "HELD" && (
        <Link className="link" to={paths.gate(name)}>
          Review
        </Link>
      )}
    </div>
  );
}

interface Props {
  pipeline: PipelineSummary;
  rowKey: JsonObject;
  columns: readonly { name: string }[];
}

export function Timeline({ pipeline: { name, destination }, rowKey, columns }: Props) {
  const { params } = usePlace();
  const column = params.get("column");
  const query = useQuery(apiQuery(RowTimeline, { pipeline: name, key: rowKey, column, after: params.get("after") }));
  return (
    <section className="card" aria-label="Timeline">
      <div className="card-head">
        <h2>Timeline</h2>
        <span className="muted">Oldest first</span>
        <span className="push" />
        <ParamFilter name="column" choices={columns.map((each) => ({ value: each.name, label: each.name }))} />
      </div>
      <Loaded query={query}>
        {({ pipeline }) =>
          pipeline?.rowHistory.nodes.length ? (
            <>
              <ol className="timeline">
                {pipeline.rowHistory.nodes.map(({ id, at, snapshotNumber, run, change, outcome }) => (
                  <li key={id}>
                    <div className="row">
                      <KindBadge kind={change.kind} />
                      <strong>Snapshot {snapshotNumber}</strong>
                      <span className="muted">
                        <Time at={at} /> · run{" "}
                        <Link className="link mono" to={paths.run(name, run.id)}>
                          {shortId(run.id)}
                        </Link>{" "}
                        by {run.triggeredBy}
                      </span>
                    </div>
                    <FieldDiff change={change} focus={column} />
                    {(outcome || destination) && <Outcome name={name} outcome={outcome} />}
                  </li>
                ))}
              </ol>
              <Pager pageInfo={pipeline.rowHistory.pageInfo} />
            </>
          ) : (
            <Empty icon="history" title={column ? `No change to ${column}` : "No history for this key"}>
              {!column && "A key must match exactly, with its case and its spaces. An erased row has no history."}
            </Empty>
          )
        }
      </Loaded>
    </section>
  );
}
