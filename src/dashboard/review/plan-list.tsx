import { useQuery } from "@tanstack/react-query";
import { ChangeItem, ChangeList } from "../changes/change-list.tsx";
import { totalOf } from "../changes/kinds.tsx";
import type { Json } from "../client/json.ts";
import { type ChangeSelection, type PipelineSummary, PlanPage } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { columnsOfKey, keyParts } from "../shell/paths.ts";
import { usePlace } from "../shell/router.tsx";
import { Badge, RISKS, StateBadge } from "../ui/badges.tsx";
import { Button } from "../ui/button.tsx";
import { counted, formatCount, listed } from "../ui/format.ts";
import { Pager } from "../ui/pager.tsx";
import { Empty, Loaded } from "../ui/states.tsx";

interface Ticks {
  /** Keys, by their JSON text. */
  ticked: ReadonlyMap<string, Json>;
  setTicked(ticked: ReadonlyMap<string, Json>): void;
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
      <input type="checkbox" aria-label={label} checked={checked} onChange={(event) => toggle(event.target.checked)} />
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
}

export function PlanList({ pipeline, run, only, ticks, said = [] }: Props) {
  const after = usePlace().params.get("after");
  // A search stops once it has a page, and counting would take it through all the rest.
  const query = useQuery(apiQuery(PlanPage, { run, only, after, counted: !only.search }));
  return (
    <Loaded query={query}>
      {({ run: found }) => {
        const total = found?.planStats && totalOf(found.planStats);
        if (!found || total === 0 || (after === null && found.plan.nodes.length === 0))
          return <Empty icon="search" title="No change matches these filters" />;
        const { nodes, pageInfo } = found.plan;
        const keys = nodes.map(({ change }) => change.key);
        const shared = said.filter((reason) => nodes.every(({ reasons }) => reasons.includes(reason)));
        const own = (reasons: readonly string[]) => reasons.filter((reason) => !shared.includes(reason)).join(". ");
        const subject = <>{ticks && keys.length > 0 && <Tick {...ticks} keys={keys} label="Select this page" />} Row</>;
        return (
          <>
            <ChangeList
              subject={subject}
              before={`Before, in ${pipeline.destination?.name ?? "the destination"}`}
              after="After delivery"
            >
              {nodes.map(({ change, state, risk, reasons, approvedBy }) => (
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
                    only.state ? (
                      <Badge tone={RISKS[risk].tone}>{RISKS[risk].word}</Badge>
                    ) : (
                      <StateBadge state={state} />
                    )
                  }
                >
                  {own(reasons) && <p className="muted small">{own(reasons)}</p>}
                  {approvedBy.length > 0 && <p className="small">Approved so far by {listed(approvedBy)}</p>}
                </ChangeItem>
              ))}
            </ChangeList>
            <Pager pageInfo={pageInfo}>
              {total
                ? `${formatCount(nodes.length)} of ${counted(total, "change")}`
                : `${formatCount(nodes.length)} found on this page`}
            </Pager>
          </>
        );
      }}
    </Loaded>
  );
}
