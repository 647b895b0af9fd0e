import { useState } from "react";
import type { Json } from "../client/json.ts";
import {
  type ListedSnapshot,
  PinSnapshot,
  type PipelineSummary,
  RestoreSnapshot,
} from "../client/operations.generated.ts";
import { accepted, request } from "../client/request.ts";
import { PurgeDialog } from "../settings/purge-dialog.tsx";
import { paths } from "../shell/paths.ts";
import { navigate } from "../shell/router.tsx";
import { Button } from "../ui/button.tsx";
import { ConfirmDialog } from "../ui/dialog.tsx";
import { counted } from "../ui/format.ts";
import { Allowed } from "../ui/roles.tsx";
import { toast } from "../ui/toasts.tsx";

export function PinButton({ pipeline, snapshot }: { pipeline: string; snapshot: ListedSnapshot }) {
  // A sync may bring another snapshot onto the page while a dialog is open.
  const [asked, setAsked] = useState<ListedSnapshot>();
  const [label, setLabel] = useState("");
  const close = () => setAsked(undefined);
  const pin = (number: number, as: string | null) => async () => {
    accepted((await request(PinSnapshot, { pipeline, snapshot: number, label: as })).pinSnapshot);
  };
  return (
    <>
      {snapshot.retained && (
        <Allowed permission="OPERATE" doing="Pinning">
          <Button icon="pin" onClick={() => setAsked(snapshot)}>
            {snapshot.label === null ? "Pin" : "Unpin"}
          </Button>
        </Allowed>
      )}
      {asked?.label === null && (
        <ConfirmDialog
          title={`Pin snapshot ${asked.number}?`}
          confirm="Pin"
          onConfirm={pin(asked.number, label)}
          onClose={close}
        >
          <p>A pinned snapshot is never purged, and doesn't count toward retention.</p>
          <label className="field">
            Label
            <input
              className="input"
              required
              maxLength={200}
              placeholder="Year-end audit"
              value={label}
              onChange={(event) => setLabel(event.target.value)}
            />
          </label>
        </ConfirmDialog>
      )}
      {asked && asked.label !== null && (
        <PurgeDialog
          title={`Unpin snapshot ${asked.number}?`}
          confirm={(purged) => (purged > 0 ? `Unpin, and purge ${counted(purged, "snapshot")}` : "Unpin")}
          change={{ pipeline, unpinning: asked.number }}
          onConfirm={pin(asked.number, null)}
          onClose={close}
        >
          <p>It counts toward retention again.</p>
        </PurgeDialog>
      )}
    </>
  );
}

/** With a key, for that row alone. */
export function RestoreButton({
  pipeline,
  snapshot,
  rowKey,
}: {
  pipeline: PipelineSummary;
  snapshot: number;
  rowKey?: Json;
}) {
  const [asked, setAsked] = useState<number>();
  const { name, destination } = pipeline;
  if (!destination) return null;
  const whole = rowKey === undefined;
  const confirm = async () => {
    const variables = { pipeline: name, snapshot: asked ?? snapshot, keys: whole ? null : [rowKey] };
    const { run } = accepted((await request(RestoreSnapshot, variables)).restoreSnapshot);
    if (run?.status === "HELD") return navigate(paths.gate(name));
    const found = whole
      ? `${destination.name} already matches snapshot ${asked}.`
      : `This row is already as snapshot ${asked} has it. Other rows weren't compared.`;
    toast(pipeline.schedule ? `${found} The schedule is paused.` : found);
  };
  return (
    <Allowed permission="ADMINISTER" doing="Restoring">
      <Button icon="undo" onClick={() => setAsked(snapshot)}>
        {whole ? "Restore" : "Restore this row"}
      </Button>
      {asked && (
        <ConfirmDialog
          title={`Restore ${whole ? name : "this row"} to snapshot ${asked}?`}
          confirm="Plan the restore"
          onConfirm={confirm}
          onClose={() => setAsked(undefined)}
        >
          <p>
            {whole
              ? `This plans every row in ${destination.name} back to how the source had it then, whatever is filtered here. Rows that came later are deleted.`
              : `This plans the one row in ${destination.name} back to how the source had it then, or deletes it if it wasn't there. Other rows stay as they are.`}
          </p>
          <p>Nothing is written yet: it waits in the Safety Gate until someone approves it.</p>
          <p>
            Syncs{pipeline.group && ` of ${pipeline.group.name}`} are refused until the restore is decided.
            {pipeline.schedule && " The schedule is paused until someone resumes it."}
          </p>
        </ConfirmDialog>
      )}
    </Allowed>
  );
}
