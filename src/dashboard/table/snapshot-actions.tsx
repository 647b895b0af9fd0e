import { useState } from "react";
import type { Json } from "../client/json.ts";
import {
  type ListedSnapshot,
  PinSnapshot,
  type PipelineSummary,
  RestoreSnapshot,
} from "../client/operations.generated.ts";
import { accepted, request } from "../client/request.ts";
import { withdrawable } from "../client/withdrawal.ts";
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

interface Restoring {
  /** 0 is the destination as it was found. */
  snapshot: number;
  /** With it, that row alone. */
  rowKey?: Json;
}

function describeRestore({ snapshot, rowKey }: Restoring, destination: string): string {
  if (rowKey !== undefined)
    return `This plans the one row in ${destination} back to how the source had it then, or deletes it if it wasn't there. Other rows stay as they are.`;
  return snapshot === 0
    ? `This plans ${destination} back to how it was before Rowtrail's first delivery, whatever is filtered here. Rows that came later are deleted: all of them, if it was empty then.`
    : `This plans every row in ${destination} back to how the source had it then, whatever is filtered here. Rows that came later are deleted.`;
}

function RestoreDialog({ pipeline, asked, onClose }: { pipeline: PipelineSummary; asked: Restoring; onClose(): void }) {
  const { name } = pipeline;
  const destination = pipeline.destination?.name ?? "the destination";
  const { snapshot, rowKey } = asked;
  const whole = rowKey === undefined;
  const goal = snapshot === 0 ? "how it was found" : `snapshot ${snapshot}`;
  async function confirm(left: AbortSignal): Promise<void> {
    const variables = { pipeline: name, snapshot, keys: whole ? null : [rowKey] };
    const done = "It is planned, and what it would change waits in the Safety Gate.";
    const run = await withdrawable(
      { pipeline: name, left, noun: "restore", done },
      async (ticket) => accepted((await request(RestoreSnapshot, { ...variables, ticket })).restoreSnapshot).run,
    );
    if (!run) return;
    if (run.status === "HELD") return navigate(paths.gate(name));
    const found = whole
      ? `${destination} already matches ${goal}.`
      : `This row is already as ${goal} has it. Other rows weren't compared.`;
    toast(pipeline.schedule ? `${found} The schedule is paused.` : found);
  }
  return (
    <ConfirmDialog
      title={`Restore ${whole ? name : "this row"} to ${goal}?`}
      confirm="Plan the restore"
      onConfirm={confirm}
      onClose={onClose}
    >
      <p>{describeRestore(asked, destination)}</p>
      <p>Nothing is written yet: it waits in the Safety Gate until someone approves it.</p>
      <p>
        Syncs{pipeline.group && ` of ${pipeline.group.name}`} are refused until the restore is decided.
        {pipeline.schedule && " The schedule is paused until someone resumes it."}
      </p>
      <p className="muted small">It waits for any running sync. Until then, Cancel withdraws it.</p>
    </ConfirmDialog>
  );
}

export function RestoreButton({ pipeline, ...restoring }: Restoring & { pipeline: PipelineSummary }) {
  // A sync, or the browser's Back, may bring another snapshot or row onto the page while the dialog is open.
  const [asked, setAsked] = useState<Restoring>();
  if (!pipeline.destination) return null;
  const { snapshot, rowKey } = restoring;
  return (
    <Allowed permission="ADMINISTER" doing="Restoring">
      <Button icon="undo" onClick={() => setAsked(restoring)}>
        {rowKey !== undefined ? "Restore this row" : snapshot === 0 ? "Restore as found" : "Restore"}
      </Button>
      {asked && <RestoreDialog pipeline={pipeline} asked={asked} onClose={() => setAsked(undefined)} />}
    </Allowed>
  );
}
