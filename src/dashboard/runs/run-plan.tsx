import type { OneRun, PipelineSummary, PlanState } from "../client/operations.generated.ts";
import { PlanList } from "../review/plan-list.tsx";
import { setParams, usePlace } from "../shell/router.tsx";
import { useMay } from "../shell/viewer.ts";
import { Card } from "../ui/card.tsx";
import { Segments } from "../ui/fields.tsx";
import { counted } from "../ui/format.ts";
import { RowsHidden } from "../ui/states.tsx";

const PARTS = [
  { value: "APPROVED", label: "Not delivered", counted: "approved" },
  { value: "HELD", label: "Held", counted: "held" },
  { value: "WITHHELD", label: "Withheld", counted: "withheld" },
  { value: "DELIVERED", label: "Delivered", counted: "delivered" },
] as const;

/** What the destination needed. A failed run opens on the changes that the destination didn't take. */
export function RunPlan({ pipeline, run }: { pipeline: PipelineSummary; run: NonNullable<OneRun["run"]> }) {
  const asked = usePlace().params.get("state");
  const readsRows = useMay("READ_ROWS");
  const { planSummary: summary } = run;
  if (!summary?.total) return null;
  const parts = PARTS.map((part) => ({ ...part, count: summary[part.counted] })).filter(({ count }) => count > 0);
  const missing = run.status === "FAILED" ? summary.approved : 0;
  const wanted = asked ?? (missing > 0 ? "APPROVED" : "ALL");
  const state: PlanState | undefined = parts.find(({ value }) => value === wanted)?.value;
  return (
    <Card title="Plan" hint="What the destination needed">
      {(parts.length > 1 || missing > 0) && (
        <div className="toolbar">
          <Segments
            label="State"
            value={state ?? "ALL"}
            choices={[{ value: "ALL", label: "All", count: summary.total }, ...parts]}
            onChange={(chosen) => setParams({ state: chosen })}
          />
          {missing > 0 && (
            <p>
              <strong>
                {pipeline.destination?.name ?? "The destination"} didn't take {counted(missing, "change")}.
              </strong>{" "}
              {run.refused > 0 && readsRows ? "Each refused row says why." : "The error above says why."} The next sync
              tries again.
            </p>
          )}
        </div>
      )}
      {readsRows ? <PlanList pipeline={pipeline} run={run.id} only={{ state }} said={run.reasons} /> : <RowsHidden />}
    </Card>
  );
}
