import { useMutation } from "@tanstack/react-query";
import { CancelRun, type PipelineSummary, SetPaused, TriggerSync } from "../client/operations.generated.ts";
import { accepted, request } from "../client/request.ts";
import { useMay } from "../shell/viewer.ts";
import { Button } from "../ui/button.tsx";
import { toast } from "../ui/toasts.tsx";

interface Props {
  pipeline: PipelineSummary;
}

interface SyncProps {
  /** A pipeline, or a group. */
  pipeline: Pick<PipelineSummary, "name" | "configured"> & Partial<Pick<PipelineSummary, "group">>;
  primary?: boolean;
  reconcile?: boolean;
}

export function SyncButton({ pipeline, primary, reconcile }: SyncProps) {
  const sync = useMutation({
    mutationFn: async () => accepted((await request(TriggerSync, { pipeline: pipeline.name, reconcile })).triggerSync),
    onSuccess: () => toast(`A sync of ${pipeline.group?.name ?? pipeline.name} is queued.`),
  });
  if (!useMay("OPERATE", pipeline.name) || !pipeline.configured) return null;
  return (
    <Button tone={primary ? "primary" : "plain"} icon="sync" busy={sync.isPending} onClick={() => sync.mutate()}>
      {reconcile ? "Reconcile now" : "Sync now"}
    </Button>
  );
}

export function PauseButton({ pipeline: { name, schedule, status } }: Props) {
  const toggle = useMutation({
    mutationFn: async () =>
      accepted((await request(SetPaused, { pipeline: name, paused: !status.paused })).setSchedulePaused),
  });
  if (!useMay("OPERATE") || !(schedule || status.paused)) return null;
  return (
    <Button icon={status.paused ? "play" : "pause"} busy={toggle.isPending} onClick={() => toggle.mutate()}>
      {status.paused ? "Resume schedule" : "Pause schedule"}
    </Button>
  );
}

export function CancelButton({ run }: { run: string }) {
  const cancel = useMutation({
    mutationFn: async () => accepted((await request(CancelRun, { run })).cancelRun),
    onSuccess: () => toast("The run was asked to stop."),
  });
  if (!useMay("OPERATE")) return null;
  return (
    <Button icon="close" busy={cancel.isPending} onClick={() => cancel.mutate()}>
      Cancel run
    </Button>
  );
}
