import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { describeStats, KINDS, totalOf } from "../changes/kinds.tsx";
import {
  Approve,
  type ChangeSelection,
  Coverage,
  type Decided,
  type PipelineSummary,
  Reject,
} from "../client/operations.generated.ts";
import { apiQuery, failureOf } from "../client/queries.ts";
import { ApiError, accepted, request } from "../client/request.ts";
import { RISKS } from "../ui/badges.tsx";
import { ConfirmDialog } from "../ui/dialog.tsx";
import { counted, listed, shortId } from "../ui/format.ts";
import { Notice } from "../ui/states.tsx";
import { toast } from "../ui/toasts.tsx";
import { Reasons } from "./decisions.tsx";

/** A decision that waits for its confirmation. Its run is fixed, whatever is gated meanwhile. */
export interface Proposal {
  verdict: "APPROVED" | "REJECTED";
  run: string;
  scope: "all" | "filtered" | "selected";
  only: ChangeSelection;
}

function describeScope({ run, scope, only }: Proposal): string {
  const place = only.state === "HELD" ? `that run ${shortId(run)} holds` : "that is withheld";
  if (scope === "all") return `Every change ${place}, on any page and whatever the filters.`;
  if (scope === "selected") return "Only the rows that you selected.";
  const filters = [
    ...KINDS.filter(({ kind }) => only.kinds?.includes(kind)).map(({ stat }) => stat),
    ...(only.risks ?? []).map((risk) => RISKS[risk].word.toLowerCase()),
    ...(only.rules ?? []).map((rule) => `the rule ${rule}`),
    ...(only.column ? [`the column ${only.column}`] : []),
  ];
  return `Every change ${place}, on any page, filtered by ${listed(filters)}.`;
}

/** Why an approval hasn't arrived, if it hasn't. */
function obstacleOf(run: Decided["run"]): string | null | undefined {
  if (run?.status === "QUEUED") return `a worker will try again. ${run.error ?? ""}`;
  return run?.status === "CANCELLED" ? "the run was cancelled." : run?.error;
}

/** How a refusal ends that `withNeeded` answers. It doesn't when a needed change was rejected, or is out of scope. */
const ADD_NEEDED = /Add --with-needed.*$/;

interface Props {
  pipeline: PipelineSummary;
  proposal: Proposal;
  onDecided(): void;
  onClose(): void;
}

export function DecisionDialog({ pipeline, proposal, onDecided, onClose }: Props) {
  const { verdict, run, scope, only } = proposal;
  const live = useQuery(apiQuery(Coverage, { run, only }));
  // The count falls to nothing as soon as the decision is recorded, while its delivery may take a while.
  const [confirmed, setConfirmed] = useState<Coverage["run"]>();
  const [comment, setComment] = useState("");
  // Offered once the server has said what else is needed.
  const [withNeeded, setWithNeeded] = useState<boolean>();
  const failure = failureOf(live);
  const covered = confirmed ?? (failure ? undefined : live.data?.run);
  const approving = verdict === "APPROVED";
  const verb = approving ? "Approve" : "Reject";
  const destination = pipeline.destination?.name ?? "the destination";
  // Only a decision without a selection also covers the column guards. Any approval covers a rename or a new key.
  const whole = scope === "all" && only.state === "HELD";
  const total = covered ? totalOf(covered.planStats) : 0;
  const reasons = whole ? (covered?.reasons ?? []) : [];
  const takenAlong = approving && !whole ? (covered?.takenAlong ?? []) : [];
  const nothing = total + reasons.length === 0;
  const rowless = pipeline.vanished ? "the table's leaving" : "the changed columns";
  const what = total > 0 ? counted(total, "change") : nothing ? "changes" : rowless;

  async function decide(): Promise<void> {
    setConfirmed(covered);
    try {
      const variables = { run, only: whole ? null : only, comment };
      const { decided } = await (approving
        ? request(Approve, { ...variables, withNeeded })
        : request(Reject, variables));
      const obstacle = obstacleOf(accepted(decided).run);
      if (pipeline.vanished) toast(`${pipeline.name} has left its group.`);
      else if (!approving) toast(`Rejected. Nothing was written to ${destination}.`);
      else if (obstacle) toast(`Approved, but not delivered: ${obstacle}`, { failed: true });
      else toast(`Approved, and delivered to ${destination}.`);
      onDecided();
    } catch (error) {
      setConfirmed(undefined);
      if (!(error instanceof ApiError && error.code === "NEEDS_MORE" && ADD_NEEDED.test(error.message))) throw error;
      setWithNeeded(false);
      throw new ApiError(error.code, error.message.replace(ADD_NEEDED, "Tick the box to approve those too."));
    }
  }

  return (
    <ConfirmDialog
      title={`${verb} ${what}?`}
      confirm={`${verb} ${what}`}
      tone={approving ? "primary" : "danger"}
      disabled={nothing}
      onConfirm={decide}
      onClose={onClose}
    >
      {failure && <Notice tone="bad">{failure.message}</Notice>}
      {covered?.status === "SUPERSEDED" && (
        <Notice tone="warn">
          A newer run has superseded this one. This covers only what you were shown and is still held unchanged.
        </Notice>
      )}
      {covered && nothing && <Notice tone="warn">Nothing here is left to decide.</Notice>}
      <div className="coverage stack tight">
        <strong>{covered ? describeStats(covered.planStats) : "Counting…"}</strong>
        <p className="muted">{describeScope(proposal)}</p>
        <Reasons reasons={reasons} />
        {total > 0 && takenAlong.length > 0 && (
          <>
            <p>No row can be delivered without this, so it is approved too:</p>
            <Reasons reasons={takenAlong} />
          </>
        )}
      </div>
      <p>
        {pipeline.vanished
          ? "Either way the table leaves its group, and its copy stays as it is."
          : approving
            ? `They are written to ${destination} now.`
            : `They are withheld from ${destination}, and nobody is asked again until the source row changes.`}
      </p>
      <label className="field">
        <span>
          Comment <span className="muted">(optional, kept in the log)</span>
        </span>
        <textarea
          className="input"
          rows={3}
          maxLength={10_000}
          value={comment}
          onChange={(event) => setComment(event.target.value)}
        />
      </label>
      {withNeeded !== undefined && (
        <label className="row">
          <input type="checkbox" checked={withNeeded} onChange={(event) => setWithNeeded(event.target.checked)} />
          Also approve the changes that these need
        </label>
      )}
    </ConfirmDialog>
  );
}
