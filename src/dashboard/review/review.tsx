import { useQuery } from "@tanstack/react-query";
import { useRef, useState } from "react";
import { KindFilter, ParamFilter } from "../changes/filters.tsx";
import { kindIn, totalOf } from "../changes/kinds.tsx";
import type { Json } from "../client/json.ts";
import { type ChangeSelection, type PipelineSummary, PlanOverview, type Risk } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { paths } from "../shell/paths.ts";
import { Link, setParams, usePlace } from "../shell/router.tsx";
import { useMay } from "../shell/viewer.ts";
import { RISKS } from "../ui/badges.tsx";
import { Button } from "../ui/button.tsx";
import { SearchField } from "../ui/fields.tsx";
import { counted, formatCount, shortId } from "../ui/format.ts";
import { Loaded, RowsHidden } from "../ui/states.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { ApprovalsSoFar } from "./approvals.tsx";
import type { Proposal } from "./decision-dialog.tsx";
import { Reasons } from "./decisions.tsx";
import { PlanList } from "./plan-list.tsx";

interface Props {
  pipeline: PipelineSummary;
  run: string;
  state: "HELD" | "WITHHELD";
  propose(proposal: Proposal): void;
}

/** Undefined when the URL has no filter. */
function filterIn(params: URLSearchParams): ChangeSelection | undefined {
  const kind = kindIn(params);
  const risk = (Object.keys(RISKS) as Risk[]).find((each) => each === params.get("risk"));
  const [rule, column] = [params.get("rule") || undefined, params.get("column") || undefined];
  const search = params.get("search") || undefined;
  if (!(kind || risk || rule || column || search)) return undefined;
  return { kinds: kind && [kind], risks: risk && [risk], rules: rule ? [rule] : undefined, column, search };
}

const searchFor = (text: string) => setParams({ search: text || null }, { replace: true });

type Shown = NonNullable<PlanOverview["run"]>;

function describeGoal({ snapshotNumber, restoredSnapshot, revertedRun }: Shown): string {
  if (revertedRun) return `reverts run ${shortId(revertedRun.id)}`;
  return restoredSnapshot === null ? `snapshot ${snapshotNumber}` : `restore to snapshot ${restoredSnapshot}`;
}

function Plan({ pipeline, shown, state, propose }: Omit<Props, "run"> & { shown: Shown }) {
  const { id, planStats, planSummary, reasons, approvals } = shown;
  const filter = filterIn(usePlace().params);
  const [ticked, setTicked] = useState<ReadonlyMap<string, Json>>(new Map());
  const approveSelected = useRef<HTMLButtonElement>(null);
  const [decides, readsRows] = [useMay("DECIDE"), useMay("READ_ROWS")];
  const total = totalOf(planStats);
  const held = state === "HELD";
  const buttons = (scope: Proposal["scope"], only: ChangeSelection) => (
    <div className="row push">
      {(held || approvals.given.some((each) => each.state === state)) && (
        <Button icon="ban" onClick={() => propose({ verdict: "REJECTED", run: id, scope, only })}>
          Reject {scope}
        </Button>
      )}
      <Button
        ref={scope === "selected" ? approveSelected : undefined}
        icon="check"
        tone={scope === "all" && (filter || ticked.size > 0) ? "plain" : "primary"}
        onClick={() => propose({ verdict: "APPROVED", run: id, scope, only })}
      >
        Approve {scope}
      </Button>
    </div>
  );
  const rowless = pipeline.vanished ? "The table is gone from the source" : "The source's columns changed";
  const columnsOnly = held && total === 0 && reasons.length > 0;
  return (
    <>
      <div className="card-head review">
        <div className="stack tight">
          <h2>{columnsOnly ? rowless : `${counted(total, "change")} ${held ? "held for review" : "withheld"}`}</h2>
          {held ? (
            <>
              <p className="muted">
                Run{" "}
                <Link className="link mono" to={paths.run(pipeline.name, id)}>
                  {shortId(id)}
                </Link>{" "}
                · {describeGoal(shown)} · <RelativeTime at={shown.queuedAt} />
              </p>
              <Reasons reasons={reasons} />
              {pipeline.group && (
                <p>
                  <Link className="link" to={paths.heldTables(pipeline.group.name)}>
                    All held tables of {pipeline.group.name}
                  </Link>
                </p>
              )}
            </>
          ) : (
            <p className="muted">
              {shown.revertedRun
                ? `The revert of run ${shortId(shown.revertedRun.id)} leaves these rows as they are. Approving puts them back all the same.`
                : "They were rejected, so the destination lacks them. Approving them delivers them after all."}
            </p>
          )}
          <ApprovalsSoFar standing={approvals} state={state} />
        </div>
        {decides && (total > 0 || columnsOnly) && buttons("all", { state })}
      </div>
      {total > 0 && (
        <>
          <div className="toolbar">
            <KindFilter stats={planStats} />
            {readsRows && planSummary && (
              <>
                <SearchField
                  label="Search keys and values"
                  value={filter?.search ?? ""}
                  maxLength={200}
                  onSearch={searchFor}
                />
                <ParamFilter
                  name="risk"
                  choices={planSummary.byRisk.map(({ risk, count }) => ({
                    value: risk,
                    label: RISKS[risk].word,
                    count,
                  }))}
                />
                <ParamFilter
                  name="rule"
                  choices={planSummary.byRule.map(({ rule, count }) => ({ value: rule, label: rule, count }))}
                />
                <ParamFilter
                  name="column"
                  choices={planSummary.byColumn.map(({ column, count }) => ({ value: column, label: column, count }))}
                />
              </>
            )}
            {decides && filter && ticked.size === 0 && buttons("filtered", { state, ...filter })}
          </div>
          {readsRows ? (
            <PlanList
              pipeline={pipeline}
              run={id}
              only={{ state, ...filter }}
              said={held ? reasons : []}
              ticks={
                decides ? { ticked, setTicked, skipToDecision: () => approveSelected.current?.focus() } : undefined
              }
            />
          ) : (
            <RowsHidden />
          )}
          {ticked.size > 0 && (
            <div className="selection">
              <strong>{formatCount(ticked.size)} selected</strong>
              <Button tone="quiet" onClick={() => setTicked(new Map())}>
                Clear
              </Button>
              {buttons("selected", { state, keys: [...ticked.values()] })}
            </div>
          )}
        </>
      )}
    </>
  );
}

export function Review({ run, ...props }: Props) {
  return (
    <section className="card" aria-label="Review">
      <Loaded query={useQuery(apiQuery(PlanOverview, { run, state: props.state }))}>
        {({ run: shown }) => shown && <Plan shown={shown} {...props} />}
      </Loaded>
    </section>
  );
}
