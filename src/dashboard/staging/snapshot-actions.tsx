import { useState } from "react";
import type { Json } from "../client/json.ts";
import {
  type ListedSnapshot,
  PinSnapshot,
  type PipelineSummary,
  RestoreSnapshot,
} from "../client/operations.generated.ts";
import { accepted, request } from "../client/request.ts";
import { paths } from "../shell/paths.ts";
import { navigate } from "../shell/router.tsx";
import { useMay } from "../shell/viewer.ts";
import { Button } from "../ui/button.tsx";
import { ConfirmDialog } from "../ui/dialog.tsx";
import { toast } from "../ui/toasts.tsx";

export function PinButton({ pipeline, snapshot }: { pipeline: PipelineSummary; snapshot: ListedSnapshot }) {
  const [asking, setAsking] = useState<"Pin" | "Unpin">();
  const [label, setLabel] = useState("");
  if (!useMay("OPERATE")) return null;
  const verb = snapshot.label === null ? "Pin" : "Unpin";
  const confirm = async () => {
    const variables = { pipeline: pipeline.name, snapshot: snapshot.number, label: asking === "Pin" ? label : null };
    accepted((await request(PinSnapshot, variables)).pinSnapshot);
  };
  return (
    <>
      <Button tone="quiet" icon="pin" onClick={() => setAsking(verb)}>
        {verb}
      </Button>
      {asking && (
        <ConfirmDialog
          title={`${asking} snapshot ${snapshot.number}?`}
          confirm={asking}
          tone={asking === "Pin" ? "primary" : "danger"}
          onConfirm={confirm}
          onClose={() => setAsking(undefined)}
        >
          {asking === "Pin" ? (
            <>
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
            </>
          ) : (
            <p>It counts toward retention again. Whatever is then past retention is purged at once, for good.</p>
          )}
        </ConfirmDialog>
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
  const [asking, setAsking] = useState<number>();
  const { name, destination } = pipeline;
  if (!useMay("ADMINISTER") || !destination) return null;
  const confirm = async () => {
    const variables = { pipeline: name, snapshot: asking ?? snapshot, keys: rowKey === undefined ? null : [rowKey] };
    const { run } = accepted((await request(RestoreSnapshot, variables)).restoreSnapshot);
    if (run?.status === "HELD") navigate(paths.gate(name));
    else toast(`${destination.name} already matches snapshot ${asking}. The schedule is paused.`);
  };
  return (
    <>
      <Button tone="quiet" icon="undo" onClick={() => setAsking(snapshot)}>
        Restore
      </Button>
      {asking && (
        <ConfirmDialog
          title={`Restore ${rowKey === undefined ? destination.name : "this row"} to snapshot ${asking}?`}
          confirm="Plan the restore"
          onConfirm={confirm}
          onClose={() => setAsking(undefined)}
        >
          <p>Nothing is written yet: the changes wait in the Safety Gate until someone approves them.</p>
          <p>
            The schedule{pipeline.group && ` of ${pipeline.group.name}`} is paused, and syncs are refused until the
            restore is decided.
          </p>
        </ConfirmDialog>
      )}
    </>
  );
}
