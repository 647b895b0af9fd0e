import type { Ref } from "react";
import { Button } from "../ui/button.tsx";
import type { Proposal } from "./decision-dialog.tsx";

interface Props {
  /** What follows the verb. */
  what: string;
  proposal: Omit<Proposal, "verdict">;
  /** Whether rejecting would do anything that approving doesn't. */
  rejects: boolean;
  primary?: boolean;
  approveRef?: Ref<HTMLButtonElement>;
  propose(proposal: Proposal): void;
}

export function VerdictButtons({ what, proposal, rejects, primary, approveRef, propose }: Props) {
  return (
    <div className="row push verdict-buttons">
      {rejects && (
        <Button icon="ban" onClick={() => propose({ ...proposal, verdict: "REJECTED" })}>
          Reject {what}
        </Button>
      )}
      <Button
        ref={approveRef}
        icon="check"
        tone={primary ? "primary" : "plain"}
        onClick={() => propose({ ...proposal, verdict: "APPROVED" })}
      >
        Approve {what}
      </Button>
    </div>
  );
}
