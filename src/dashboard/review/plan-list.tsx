import { useQuery } from "@tanstack/react-query";
import { ChangeItem, ChangeList } from "../changes/change-list.tsx";
import { totalOf } from "../changes/kinds.tsx";
import type { Json } from "../client/json.ts";
import { type ChangeSelection, type PipelineSummary, PlanPage } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { columnsOfKey, keyParts } from "../shell/paths.ts";
import { usePlace, withParams } from "../shell/router.tsx";
import { Badge, RISKS, StateBadge } from "../ui/badges.tsx";
import { Button, LinkButton } from "../ui/button.tsx";
import { listed } from "../ui/format.ts";
import { Pager, useNearestPage } from "../ui/pager.tsx";
import { Empty, Loaded, Skeleton } from "../ui/states.tsx";
import { inBrief } from "./reasons.tsx";
import type { Ticked } from "./ticks.ts";

export interface Ticks {
  ticked: Ticked;
  setTicked(ticked: Ticked): void;
  /** Moves the focus to the buttons that decide the ticked rows, which follow the whole list. */
  skipToDecision(): void;
}

function Tick({ ticked, setTicked, skipToDecision, keys, label }: Ticks & { keys: Json[]; label: string }) {
  const toggle = (on: boolean) => {
    const next = new Map(ticked);
    for (const key of keys) {
      if (on) next.set(JSON.stringify(key), key);
      else next.delete(JSON.stringify(key));
    }
    setTicked(next);
  };
  const checked = keys.every((key) => ticked.has(JSON.stringify(key)));
  return (
    <span className="tick-box">
      <label>
        <input
          type="checkbox"
          aria-label={label}
          checked={checked}
          onChange={(event) => toggle(event.target.checked)}
        />
      </label>
      {checked && <Button onClick={skipToDecision}>Skip to Approve selected</Button>}
    </span>
  );
}

interface Props {
  pipeline: PipelineSummary;
  run: string;
  only: ChangeSelection;
  /** Without it, changes can't be selected. */
  ticks?: Ticks;
  /** The reasons shown above the list. One that every change has isn't repeated under each. */
  said?: readonly string[];
  /** Shows only so many, and no pages. */
  sample?: number;
}

export function NoMatch() {
  const { path, params } = usePlace();
  const action = <LinkButton to={withParams(path, { state: params.get("state") })}>Clear the filters</LinkButton>;
  return <Empty icon="search" title="No change matches these filters" action={action} />;
}

export function PlanList({ pipeline, run, only, ticks, said = [], sample }: Props) {
  const cursor = usePlace().params.get("after");
  const after = sample ? null : cursor;
  // A search stops once it has a page, and counting would take it through all the rest.
  const variables = { run, only, first: sample, after, counted: !only.search && !sample };
  const query = useQuery(apiQuery(PlanPage, variables, [pipeline.name]));
  useNearestPage(!sample && !query.isPlaceholderData && query.data?.run?.plan.nodes.length === 0);
  return (
    <Loaded query={query}>
      {({ run: found }) => {
        const total = found?.planStats && totalOf(found.planStats);
        if (!found?.plan.nodes.length) {
          if (sample) return <p className="card-body muted">No change here matches these filters.</p>;
          return after === null ? <NoMatch /> : <Skeleton />;
        }
        const { nodes, pageInfo } = found.plan;
        const keys = nodes.map(({ change }) => change.key);
        const shared = said.filter((reason) => nodes.every(({ reasons }) => reasons.includes(reason)));
        const own = (reasons: readonly string[]) => inBrief(reasons.filter((reason) => !shared.includes(reason)));
        const subject = <>{ticks && keys.length > 0 && <Tick {...ticks} keys={keys} label="Select this page" />} Row</>;
        return (
          <>
            <ChangeList
              subject={subject}
              before={`Before, in ${pipeline.destination?.name ?? "the destination"}`}
              after="After delivery"
            >
              {nodes.map(({ change, state, risk, reasons, refusal, approvedBy }) => (
                <ChangeItem
                  key={JSON.stringify(change.key)}
                  pipeline={pipeline}
                  change={change}
                  checkbox={
                    ticks && (
                      <Tick
                        {...ticks}
                        keys={[change.key]}
                        label={`Select ${keyParts(columnsOfKey(pipeline.keyColumns, change.key), change.key).join("|")}`}
                      />
                    )
                  }
                  badge={
                    only.state === "HELD" || only.state === "WITHHELD" ? (
                      <Badge tone={RISKS[risk].tone}>{RISKS[risk].word}</Badge>
                    ) : state === "APPROVED" ? (
                      <Badge tone="warn" icon="clock">
                        Not delivered
                      </Badge>
                    ) : (
                      <StateBadge state={state} />
                    )
                  }
                >
                  {own(reasons) && <p className="muted small">{own(reasons)}</p>}
                  {refusal && <p className="small">Not delivered as planned: {refusal}.</p>}
                  {approvedBy.length > 0 && <p className="small">Approved so far by {listed(approvedBy)}</p>}
                </ChangeItem>
              ))}
            </ChangeList>
            {!sample && <Pager pageInfo={pageInfo} shown={nodes.length} total={total} noun="change" />}
          </>
        );
      }}
    </Loaded>
  );
}
