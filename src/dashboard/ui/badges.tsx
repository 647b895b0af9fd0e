import type { ReactNode } from "react";
import type { GateVerdict, PlanState, Risk, RunStatus } from "../client/operations.generated.ts";
import { Icon, type IconName } from "./icon.tsx";

export type Tone = "neutral" | "info" | "good" | "warn" | "bad";

export function Badge({ tone, icon, children }: { tone: Tone; icon?: IconName; children: ReactNode }) {
  return (
    <span className={`badge ${tone}`}>
      {icon && <Icon name={icon} />}
      {children}
    </span>
  );
}

/** Each has a word and a shape of its own, besides its colour. */
export const STATES: Record<RunStatus | PlanState | GateVerdict, { word: string; tone: Tone; icon: IconName }> = {
  QUEUED: { word: "Queued", tone: "neutral", icon: "clock" },
  RUNNING: { word: "Running", tone: "info", icon: "spinner" },
  HELD: { word: "Held", tone: "warn", icon: "shield" },
  SUCCEEDED: { word: "Succeeded", tone: "good", icon: "done" },
  REJECTED: { word: "Rejected", tone: "neutral", icon: "ban" },
  SUPERSEDED: { word: "Superseded", tone: "neutral", icon: "skip" },
  CANCELLED: { word: "Cancelled", tone: "neutral", icon: "close" },
  FAILED: { word: "Failed", tone: "bad", icon: "failed" },
  APPROVED: { word: "Approved", tone: "good", icon: "check" },
  WITHHELD: { word: "Withheld", tone: "neutral", icon: "ban" },
  DELIVERED: { word: "Delivered", tone: "good", icon: "done" },
};

export function StateBadge({ state }: { state: keyof typeof STATES }) {
  const { word, ...looks } = STATES[state];
  return <Badge {...looks}>{word}</Badge>;
}

export const RISKS: Record<Risk, { word: string; tone: Tone }> = {
  HIGH: { word: "High risk", tone: "bad" },
  MEDIUM: { word: "Medium risk", tone: "warn" },
  LOW: { word: "Low risk", tone: "neutral" },
};
