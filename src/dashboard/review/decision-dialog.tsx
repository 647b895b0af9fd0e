import { useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { KINDS, totalOf } from "../changes/kinds.tsx";
import {
  Approve,
  type ChangeSelection,
  type Covered,
  type Decided,
  PreviewDecision,
  Reject,
  Withdraw,
} from "../client/operations.generated.ts";
import { apiQuery, failureOf } from "../client/queries.ts";
import { ApiError, accepted, isOutage, request } from "../client/request.ts";
import { newTicket } from "../client/withdrawal.ts";
import { withoutFlags } from "../client/wording.ts";
import type { Subject } from "../pipelines/status.tsx";
import { RISKS } from "../ui/badges.tsx";
import { ConfirmDialog } from "../ui/dialog.tsx";
import { counted, listed, nameInGroup, shortId } from "../ui/format.ts";
import { Notice } from "../ui/states.tsx";
import { toast } from "../ui/toasts.tsx";
import type { Rowless } from "./column-changes.tsx";
import { Coverage } from "./coverage.tsx";

/** A decision that waits for its confirmation. Its run is fixed, whatever is gated meanwhile. */
export interface Proposal {
  verdict: "APPROVED" | "REJECTED";
  run: string;
  scope: "all" | "filtered" | "selected";
  only: ChangeSelection;
  /** The table that it is confined to, on a group's page. */
  table?: string;
  /** What it decides if it covers no row. */
  rowless: Rowless;
}

const FIRST_LISTED = 20;
const MOST_LISTED = 1_000;

function describeScope({ run, scope, only, table }: Proposal): string {
  const where = table === undefined ? `run ${shortId(run)}` : nameInGroup(table);
  const place = only.state === "HELD" ? `held in ${where}` : `that is withheld${table ? ` in ${where}` : ""}`;
  if (scope === "all") return `Every change ${place}, on any page and whatever the filters.`;
  if (scope === "selected") return "All the rows that you selected, on any page and whatever the filters.";
  const filters = [
    ...KINDS.filter(({ kind }) => only.kinds?.includes(kind)).map(({ stat }) => stat),
    ...(only.risks ?? []).map((risk) => RISKS[risk].word.toLowerCase()),
    ...(only.rules ?? []).map((rule) => `the rule ${rule}`),
    ...(only.column ? [`the column ${only.column}`] : []),
    ...(only.search ? [`the text "${only.search}"`] : []),
  ];
  return `Every change ${place}, on any page, filtered by ${listed(filters)}.`;
}

/** What the button will do to the rows. A column hold says that for itself. */
function describeEffect({ verdict, only }: Proposal, { stats, pending, parts }: Covered, destination: string): string {
  const [total, waiting] = [totalOf(stats), totalOf(pending)];
  const needed = Math.max(...parts.map(({ approvalsNeeded }) => approvalsNeeded));
  const waits = `the approval of ${needed} people, for themselves and for all that they need`;
  if (verdict === "REJECTED" && only.state === "WITHHELD") return "They stay withheld, and lose the approvals so far.";
  if (verdict === "REJECTED")
    return total > 0
      ? `They are withheld from ${destination}, and nobody is asked again until the source row changes.`
      : "";
  if (total === 0) {
    const isPending = parts.some(({ columnHolds }) => columnHolds.some((hold) => hold.pending));
    return isPending ? `Nothing changes yet: that takes the approval of ${needed} people.` : "";
  }
  const losing = stats.deletes > 0 ? `, which deletes ${counted(stats.deletes, "row")} there` : "";
  if (waiting === 0) return `${total === 1 ? "It is" : "They are"} written to ${destination} now${losing}.`;
  if (waiting === total) return `Nothing is delivered yet: they wait for ${waits}.`;
  return `Written to ${destination} now: ${counted(total - waiting, "change")}. The others wait for ${waits}.`;
}

/** Why an approval hasn't arrived, if it hasn't. */
function obstacleOf(run: Decided["run"]): string | null | undefined {
  if (run?.status === "QUEUED") return `a worker will try again. ${run.error ?? ""}`;
  return run?.status === "CANCELLED" ? "the run was cancelled." : run?.error;
}

function announceApproval({ run, decisions }: Decided, destination: string): void {
  const [waiting] = decisions.filter(({ pending }) => pending);
  const count = waiting && `${waiting.approvedBy.length} of ${waiting.approvalsNeeded}`;
  const obstacle = obstacleOf(run);
  if (decisions.every(({ pending }) => pending)) toast(`Approved ${count}. Nothing is delivered yet.`);
  else if (obstacle) toast(`Approved, but not delivered: ${withoutFlags(obstacle)}`, { failed: true });
  else if (waiting)
    toast(`Some changes were delivered to ${destination}. Others are approved ${count}, and still wait.`);
  else if (run?.decisions.findLast(({ pending }) => !pending)?.verdict === "HELD")
    toast("Approved, but held again: it would do more than was shown.", { failed: true });
  else toast(`Approved, and delivered to ${destination}.`);
}

/** A decision goes on without the page, so leaving the dialog must take it back, or say that it couldn't. */
async function withdraw(run: string, ticket: string): Promise<void> {
  try {
    accepted((await request(Withdraw, { run, ticket })).withdrawDecision);
    toast("Withdrawn. Nothing was decided.");
  } catch (error) {
    const { message } = error as Error;
    const isLate = error instanceof ApiError && error.code === "TOO_LATE";
    toast(isLate ? message : `The decision couldn't be withdrawn, and may still be made. ${message}`, { failed: true });
  }
}

interface Props {
  pipeline: Subject;
  proposal: Proposal;
  onDecided(): void;
  onClose(): void;
}

export function DecisionDialog({ pipeline, proposal, onDecided, onClose }: Props) {
  const { verdict, run, scope } = proposal;
  // Only a decision without a selection covers the column holds whatever else is held.
  const whole = scope === "all" && proposal.only.state === "HELD";
  const only = whole ? null : proposal.only;
  const [first, setFirst] = useState(Math.min(MOST_LISTED, Math.max(FIRST_LISTED, proposal.only.keys?.length ?? 0)));
  // From its first answer on, what the dialog covers can only shrink.
  const [shown, setShown] = useState<string>();
  const live = useQuery(
    apiQuery(PreviewDecision, { run, verdict, only, shown, first }, [pipeline.group?.name ?? pipeline.name]),
  );
  const failure = failureOf(live);
  const latest = failure ? undefined : live.data?.run;
  if (latest && shown === undefined) setShown(latest.decisionPreview.shown);
  // The count falls to nothing as soon as the decision is recorded, while its delivery may take a while.
  const [confirmed, setConfirmed] = useState<{ preview: typeof latest; behindSync: boolean }>();
  const [comment, setComment] = useState("");
  const [withNeeded, setWithNeeded] = useState(false);
  /** Of a decision that was sent and hasn't been answered. */
  const unanswered = useRef<string>(undefined);
  const preview = confirmed?.preview ?? latest;
  const covered = preview?.decisionPreview;
  const approving = verdict === "APPROVED";
  const verb = approving ? "Approve" : "Reject";
  const destination = pipeline.destination?.name ?? "the destination";
  const total = covered ? totalOf(covered.stats) : 0;
  const nothing = !covered?.parts.length;
  const needsMore = covered?.parts.some(({ needed }) => needed) ?? false;
  const what = total > 0 ? counted(total, "change") : nothing ? "changes" : proposal.rowless.noun;

  const effect = covered && !nothing && describeEffect(proposal, covered, destination);

  async function decide(): Promise<void> {
    setConfirmed({ preview, behindSync: pipeline.activeRun !== null });
    unanswered.current ??= newTicket();
    const variables = { run, only, comment, shown: covered?.shown, ticket: unanswered.current };
    try {
      const { decided } = await (approving
        ? request(Approve, { ...variables, withNeeded })
        : request(Reject, variables));
      unanswered.current = undefined;
      const { decisions } = accepted(decided);
      const effects = covered?.parts.flatMap(({ columnHolds }) => columnHolds.map(({ effect }) => `${effect}.`));
      const [onColumns = ""] = new Set(effects).size === 1 ? (effects ?? []) : [];
      if (proposal.rowless.leaves && !decisions.some(({ pending }) => pending))
        toast(`${proposal.table ?? pipeline.name} has left its group.`);
      else if (approving) announceApproval(decided, destination);
      else toast(`Rejected. ${total > 0 ? `No row was written to ${destination}. ` : ""}${onColumns}`);
      onDecided();
    } catch (error) {
      // If only the connection was lost, the decision may still be waiting.
      if (!isOutage(error)) unanswered.current = undefined;
      setConfirmed(undefined);
      throw error;
    }
  }

  // However the dialog goes: by Cancel, by Escape, or by the browser's Back.
  useEffect(
    () => () => {
      if (unanswered.current !== undefined) void withdraw(run, unanswered.current);
    },
    [run],
  );

  return (
    <ConfirmDialog
      title={`${verb} ${what}?`}
      confirm={`${verb} ${what}`}
      tone={approving ? "primary" : "danger"}
      disabled={nothing || (needsMore && !withNeeded) || (covered.commentRequired && comment.trim() === "")}
      onConfirm={decide}
      onClose={onClose}
    >
      {failure && <Notice tone="bad">{failure.message}</Notice>}
      {preview?.status === "SUPERSEDED" && (
        <Notice tone="warn">
          A newer run has superseded this one. This covers only what you were shown and is still unchanged.
        </Notice>
      )}
      {covered && nothing && (
        <Notice tone="warn">{withoutFlags(covered.refusal?.message ?? "Nothing here is left to decide.")}</Notice>
      )}
      {!covered && !failure && <p className="muted">Counting…</p>}
      {covered && !nothing && (
        <>
          {effect && <p>{effect}</p>}
          <Coverage
            covered={covered}
            scope={describeScope(proposal)}
            withReasons={whole}
            inGroup={pipeline.isGroup}
            showMore={first < MOST_LISTED ? () => setFirst(Math.min(MOST_LISTED, first * 10)) : undefined}
          />
        </>
      )}
      <label className="field">
        <span>
          Comment <span className="muted">({covered?.commentRequired ? "required" : "optional"}, kept in the log)</span>
        </span>
        <textarea
          className="input"
          rows={3}
          maxLength={10_000}
          required={covered?.commentRequired}
          value={comment}
          onChange={(event) => setComment(event.target.value)}
        />
      </label>
      {needsMore && (
        <label className="row">
          <input type="checkbox" checked={withNeeded} onChange={(event) => setWithNeeded(event.target.checked)} />
          Also approve the changes that these need
        </label>
      )}
      {confirmed?.behindSync && (
        <Notice tone="info">A sync was under way, so this waits its turn. Until then, Cancel withdraws it.</Notice>
      )}
    </ConfirmDialog>
  );
}
