import type { GroupSummary } from "../client/operations.generated.ts";
import { Badge } from "../ui/badges.tsx";
import { Icon } from "../ui/icon.tsx";
import { RelativeTime } from "../ui/time.tsx";

/** A pipeline or a group: what has runs, a schedule and a review. */
export type Subject = GroupSummary & { isGroup: boolean; vanished?: boolean; group?: { name: string } | null };

type Props = { pipeline: Subject };

export const isFailing = ({ configured, lastRun }: Subject): boolean => configured && lastRun?.status === "FAILED";

/** A restore pauses whatever schedule there may be, which says nothing where there is none. */
export const isPaused = ({ schedule, status }: Subject): boolean => schedule !== null && status.paused;

function healthOf(pipeline: Subject) {
  const { configured, activeRun, heldRun, status } = pipeline;
  if (!configured) return ["neutral", "ban", "Not configured"] as const;
  if (status.configurationError) return ["bad", "failed", "Can't run"] as const;
  if (activeRun?.status === "RUNNING") return ["info", "spinner", "Syncing"] as const;
  if (activeRun)
    return activeRun.error ? (["warn", "clock", "Retrying"] as const) : (["neutral", "clock", "Queued"] as const);
  if (isFailing(pipeline)) return ["bad", "failed", "Failing"] as const;
  if (heldRun) return ["warn", "shield", "Needs review"] as const;
  if (isPaused(pipeline)) return ["neutral", "pause", "Paused"] as const;
  return status.lastSuccessAt
    ? (["good", "done", "Healthy"] as const)
    : (["neutral", "clock", "Not synced yet"] as const);
}

export function Health({ pipeline }: Props) {
  const [tone, icon, word] = healthOf(pipeline);
  return (
    <Badge tone={tone} icon={icon}>
      {word}
    </Badge>
  );
}

export function Route({ pipeline: { source, destination } }: Props) {
  if (!source) return <span>Its history can still be read</span>;
  return (
    <span className="inline">
      <span title={source.type}>{source.name}</span>
      <Icon name="arrow" />
      <span className="unshown">to</span>
      <span title={destination?.type}>{destination?.name ?? "history only"}</span>
    </span>
  );
}

export function NextRun({ pipeline }: Props) {
  const { status, schedule } = pipeline;
  if (isPaused(pipeline)) return <span className="muted">Paused</span>;
  if (status.nextRunAt) return <RelativeTime at={status.nextRunAt} />;
  if (schedule?.cron === "continuous") return <span className="muted">As changes arrive</span>;
  return <span className="muted">{schedule ? "Not due" : "On demand"}</span>;
}
