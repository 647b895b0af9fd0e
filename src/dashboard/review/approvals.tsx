import { describeStats, totalOf } from "../changes/kinds.tsx";
import type { Standing } from "../client/operations.generated.ts";
import { counted, listed } from "../ui/format.ts";
import { Notice } from "../ui/states.tsx";

function describeGiven({ approvedBy, needed, byViewer, stats, columnHolds }: Standing["given"][number]): string {
  const what = [
    ...(totalOf(stats) > 0 ? [describeStats(stats)] : []),
    ...(columnHolds > 0 ? [`the change to ${counted(columnHolds, "column")}`] : []),
  ];
  const next =
    approvedBy.length >= needed
      ? "Approving again releases them, once all that they need is approved."
      : byViewer
        ? "You have approved, so it is up to someone else."
        : "";
  return `Approved ${approvedBy.length} of ${needed}, by ${listed(approvedBy)}: ${listed(what)}. None of that is delivered yet. ${next}`;
}

/** How many people must approve, and who has so far. */
export function ApprovalsSoFar({ standing, state }: { standing: Standing; state: "HELD" | "WITHHELD" }) {
  const given = standing.given.filter((each) => each.state === state);
  return (
    <>
      {standing.needed > 1 && (
        <p className="muted">
          Each change needs the approval of {standing.needed} different people.
          {standing.viewerIsAuthor && " You asked for this, so you can't be one of them."}
        </p>
      )}
      {given.length > 0 && <Notice tone="info">{given.map(describeGiven).join("\n")}</Notice>}
    </>
  );
}
