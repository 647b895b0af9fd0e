import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { GatedRun, type PipelineSummary, PlanOverview } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { request } from "../client/request.ts";
import type { Subject } from "../pipelines/status.tsx";
import { pathsOf } from "../shell/paths.ts";
import { navigate, usePlace, withParams } from "../shell/router.tsx";
import { Button } from "../ui/button.tsx";
import { Segments } from "../ui/fields.tsx";
import { Empty, Loaded, Notice, Skeleton } from "../ui/states.tsx";
import { DecisionDialog, type Proposal } from "./decision-dialog.tsx";
import { PastDecisions } from "./decisions.tsx";
import { Review } from "./review.tsx";
import { type Reviewed, setTicks, tickedRun } from "./ticks.ts";

function NothingToReview({ pipeline, state }: { pipeline: PipelineSummary | Subject; state: Reviewed }) {
  const text = {
    HELD: "When a sync looks risky, its changes wait here for a person.",
    WITHHELD: "A rejected change stays here until the source row changes again.",
  };
  return (
    <section className="card">
      <Empty icon="shield" title={state === "HELD" ? "Nothing waits for review" : "Nothing is withheld"}>
        {"gated" in pipeline && !pipeline.gated
          ? "This pipeline has neither a destination nor gate settings."
          : text[state]}
      </Empty>
    </section>
  );
}

export function GatePage({ pipeline }: { pipeline: PipelineSummary | Subject }) {
  const { name, heldRun, status } = pipeline;
  const state = usePlace().params.get("state") === "WITHHELD" ? "WITHHELD" : "HELD";
  const gated = useQuery({ ...apiQuery(GatedRun, { pipeline: name }), enabled: state === "WITHHELD" });
  const gatedRun = (gated.data?.pipeline ?? gated.data?.group)?.gatedRun;
  const [proposal, setProposal] = useState<Proposal>();
  // The run that the reviewer is reading stays on the page, so that a decision never covers what they haven't seen.
  const [reading, setReading] = useState(tickedRun(name) ?? heldRun?.id);
  if ((reading === undefined) !== (heldRun === null)) setReading(heldRun?.id);
  const run = state === "HELD" ? reading : status.withheld > 0 ? gatedRun?.id : undefined;
  const show = (next: string) =>
    navigate(withParams(pathsOf(pipeline).gate(name), { state: next === "HELD" ? null : next }));
  function readNewest(): void {
    if (reading === undefined || reading === heldRun?.id) return;
    setTicks(name, "HELD", reading);
    setReading(heldRun?.id);
  }
  /** The page may learn that its run is spent before it learns which is the newest. It is asked again once it does. */
  async function leaveSpent(): Promise<void> {
    const newest = heldRun && (await request(PlanOverview, { run: heldRun.id, state: "HELD" }).catch(() => null));
    if (newest?.run?.status !== "SUPERSEDED") readNewest();
  }
  const showNewest = () => {
    readNewest();
    show("HELD");
  };
  return (
    <>
      {(status.withheld > 0 || state === "WITHHELD") && (
        <div className="row">
          <Segments
            label="Changes"
            value={state}
            choices={[
              { value: "HELD", label: "Held", count: status.held },
              { value: "WITHHELD", label: "Withheld", count: status.withheld },
            ]}
            onChange={show}
          />
        </div>
      )}
      {state === "HELD" && heldRun && reading !== heldRun.id && (
        <Notice tone="warn" action={<Button onClick={showNewest}>Review the newest run</Button>}>
          <strong>Another run has taken this one's place.</strong> Only its changes that are still held, with the same
          values, are shown below, and a decision here covers only those.
        </Notice>
      )}
      {run ? (
        <Review
          key={state === "HELD" ? run : state}
          {...{ pipeline, run, state }}
          propose={setProposal}
          onSpent={leaveSpent}
        />
      ) : state === "WITHHELD" && status.withheld > 0 ? (
        <Loaded query={gated}>{() => <Skeleton />}</Loaded>
      ) : (
        <NothingToReview pipeline={pipeline} state={state} />
      )}
      <PastDecisions name={name} />
      {proposal && (
        <DecisionDialog
          pipeline={pipeline}
          proposal={proposal}
          onDecided={() => {
            setTicks(name, state, proposal.run);
            if (proposal.scope === "all" && !proposal.table) readNewest();
          }}
          onClose={() => setProposal(undefined)}
        />
      )}
    </>
  );
}
