import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { GatedRun, type PipelineSummary } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { paths } from "../shell/paths.ts";
import { navigate, usePlace, withParams } from "../shell/router.tsx";
import { Button } from "../ui/button.tsx";
import { Segments } from "../ui/fields.tsx";
import { Empty, Notice } from "../ui/states.tsx";
import { DecisionDialog, type Proposal } from "./decision-dialog.tsx";
import { PastDecisions } from "./decisions.tsx";
import { Review } from "./review.tsx";

function NothingToReview({ pipeline, state }: { pipeline: PipelineSummary; state: "HELD" | "WITHHELD" }) {
  const text = {
    HELD: "When a sync looks risky, its changes wait here for a person.",
    WITHHELD: "A rejected change stays here until the source row changes again.",
  };
  return (
    <section className="card">
      <Empty icon="shield" title={state === "HELD" ? "Nothing waits for review" : "Nothing is withheld"}>
        {pipeline.gated ? text[state] : "This pipeline has neither a destination nor gate settings."}
      </Empty>
    </section>
  );
}

export function GatePage({ pipeline }: { pipeline: PipelineSummary }) {
  const { name, heldRun, status } = pipeline;
  const state = usePlace().params.get("state") === "WITHHELD" ? "WITHHELD" : "HELD";
  const gatedRun = useQuery(apiQuery(GatedRun, { pipeline: name })).data?.pipeline?.gatedRun;
  const [proposal, setProposal] = useState<Proposal>();
  const [decisionsMade, setDecisionsMade] = useState(0);
  // The run that the reviewer is reading stays on the page, so that a decision never covers what they haven't seen.
  const [reading, setReading] = useState(heldRun?.id);
  if ((reading === undefined) !== (heldRun === null)) setReading(heldRun?.id);
  const run = state === "HELD" ? reading : status.withheld > 0 ? gatedRun?.id : undefined;
  const show = (next: string) => navigate(withParams(paths.gate(name), { state: next === "HELD" ? null : next }));
  const showNewest = () => {
    setReading(heldRun?.id);
    show("HELD");
  };
  return (
    <>
      {(status.withheld > 0 || state === "WITHHELD") && (
        <div>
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
          key={`${state === "HELD" ? run : state} ${decisionsMade}`}
          {...{ pipeline, run, state }}
          propose={setProposal}
        />
      ) : (
        <NothingToReview pipeline={pipeline} state={state} />
      )}
      <PastDecisions name={name} />
      {proposal && (
        <DecisionDialog
          pipeline={pipeline}
          proposal={proposal}
          onDecided={() => {
            setDecisionsMade(decisionsMade + 1);
            if (proposal.scope === "all") setReading(heldRun?.id);
          }}
          onClose={() => setProposal(undefined)}
        />
      )}
    </>
  );
}
