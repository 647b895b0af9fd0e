import type { PipelineSummary } from "../client/operations.generated.ts";
import { Badge } from "../ui/badges.tsx";
import { Icon } from "../ui/icon.tsx";
import { RelativeTime } from "../ui/time.tsx";

type Props = { pipeline: PipelineSummary };

export const isFailing = ({ lastRun }: PipelineSummary): boolean => lastRun?.status === "FAILED";

function healthOf(pipeline: PipelineSummary) {
  const { configured, activeRun, heldRun, status } = pipeline;
  if (!configured) return ["neutral", "ban", "Not configured"] as const;
  if (activeRun?.status === "RUNNING") return ["info", "spinner", "Syncing"] as const;
  if (activeRun)
    return activeRun.error ? (["warn", "clock", "Retrying"] as const) : (["neutral", "clock", "Queued"] as const);
  if (isFailing(pipeline)) return ["bad", "failed", "Failing"] as const;
  if (heldRun) return ["warn", "shield", "Needs review"] as const;
  if (status.paused) return ["neutral", "pause", "Paused"] as const;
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

export function NextRun({ pipeline: { status, schedule } }: Props) {
  if (status.paused) return <span className="muted">Paused</span>;
  if (status.nextRunAt) return <RelativeTime at={status.nextRunAt} />;
  if (schedule?.cron === "continuous") return <span className="muted">As changes arrive</span>;
  return <span className="muted">{schedule ? "Not due" : "On demand"}</span>;
}
