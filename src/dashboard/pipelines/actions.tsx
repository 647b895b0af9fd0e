import { CancelRun, type PipelineSummary, SetPaused, TriggerSync } from "../client/operations.generated.ts";
import { request } from "../client/request.ts";
import { accepted, useAction } from "../client/use-action.ts";
import { useMay } from "../shell/viewer.ts";
import { Button } from "../ui/button.tsx";
import { toast } from "../ui/toasts.tsx";

interface Props {
  pipeline: PipelineSummary;
}

export function SyncButton({ pipeline, primary, reconcile }: Props & { primary?: boolean; reconcile?: boolean }) {
  const action = useAction();
  if (!useMay("OPERATE") || !pipeline.configured) return null;
  const trigger = async () => {
    accepted((await request(TriggerSync, { pipeline: pipeline.name, reconcile })).triggerSync);
    toast(`A sync of ${pipeline.name} is queued.`);
  };
  return (
    <Button tone={primary ? "primary" : "plain"} icon="sync" busy={action.busy} onClick={() => action.run(trigger)}>
      {reconcile ? "Reconcile now" : "Sync now"}
    </Button>
  );
}

export function PauseButton({ pipeline: { name, schedule, status } }: Props) {
  const action = useAction();
  if (!useMay("OPERATE") || !(schedule || status.paused)) return null;
  const toggle = async () =>
    accepted((await request(SetPaused, { pipeline: name, paused: !status.paused })).setSchedulePaused);
  return (
    <Button icon={status.paused ? "play" : "pause"} busy={action.busy} onClick={() => action.run(toggle)}>
      {status.paused ? "Resume schedule" : "Pause schedule"}
    </Button>
  );
}

export function CancelButton({ run }: { run: string }) {
  const action = useAction();
  if (!useMay("OPERATE")) return null;
  const cancel = async () => {
    accepted((await request(CancelRun, { run })).cancelRun);
    toast("The run was asked to stop.");
  };
  return (
    <Button icon="close" busy={action.busy} onClick={() => action.run(cancel)}>
      Cancel run
    </Button>
  );
}
