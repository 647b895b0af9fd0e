import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { SetRetention, WouldPurge } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { accepted, request } from "../client/request.ts";
import { useMay } from "../shell/viewer.ts";
import { Button } from "../ui/button.tsx";
import { counted, positiveInteger } from "../ui/format.ts";
import { Allowed } from "../ui/roles.tsx";
import { toast } from "../ui/toasts.tsx";
import { PurgeDialog, purgedIn } from "./purge-dialog.tsx";

const PRESETS = [
  { count: 5, use: "Frequent syncs, low cost" },
  { count: 10, use: "Default" },
  { count: 30, use: "Audits" },
];

export function RetentionForm({ name, current }: { name: string; current: number }) {
  const [preset, setPreset] = useState(PRESETS.find(({ count }) => count === current)?.count);
  const [typed, setTyped] = useState(preset ? "" : String(current));
  const [asking, setAsking] = useState(false);
  const administers = useMay("ADMINISTER");
  const saving = useMutation({ mutationFn: saveOrAsk });
  const wanted = preset ?? positiveInteger(typed);
  const variables = { pipeline: name, snapshots: wanted ?? current };
  const preview = useQuery({ ...apiQuery(WouldPurge, variables), placeholderData: undefined });
  const purged = preview.error ? [] : purgedIn(preview.data);

  async function save(): Promise<void> {
    accepted((await request(SetRetention, variables)).setRetention);
    toast(`${name} now keeps ${counted(variables.snapshots, "snapshot")}.`);
  }

  async function saveOrAsk(): Promise<void> {
    // Asked afresh: the preview may still be on its way, or a sync may just have sealed another snapshot.
    const fresh = await request(WouldPurge, variables).catch(() => undefined);
    if (!fresh || purgedIn(fresh).length > 0) setAsking(true);
    else await save();
  }

  function consequence(): string {
    if (wanted === undefined) return "Give a whole number, 1 or more.";
    if (wanted === current) return `${name} keeps its newest ${counted(current, "snapshot")}.`;
    if (preview.error) return `What saving would purge isn't known. ${preview.error.message}`;
    if (!preview.data) return "Finding out what saving would purge…";
    return purged.length > 0 ? `Saving purges ${counted(purged.length, "snapshot")}.` : "Saving purges nothing now.";
  }

  return (
    <section className="card" aria-label="Snapshot Retention">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          saving.mutate();
        }}
      >
        <div className="card-body stack">
          <div className="stack tight">
            <h3>Snapshot Retention</h3>
            <p className="muted">
              Past this number the oldest snapshot is purged, unless it is pinned. Each row's history stays. A snapshot
              stores only what changed, so more of them cost little.
            </p>
          </div>
          {administers && (
            <fieldset className="options" aria-label="Snapshots to keep">
              {PRESETS.map(({ count, use }) => (
                <label key={count}>
                  <input type="radio" name="retention" checked={preset === count} onChange={() => setPreset(count)} />
                  <strong>{count} snapshots</strong>
                  <span className="muted small">{use}</span>
                </label>
              ))}
              <label>
                <input
                  type="radio"
                  name="retention"
                  checked={preset === undefined}
                  onChange={() => setPreset(undefined)}
                />
                <strong>Another number</strong>
                <input
                  className="input short"
                  aria-label="Number of snapshots"
                  inputMode="numeric"
                  value={typed}
                  onChange={(event) => {
                    setTyped(event.target.value);
                    setPreset(undefined);
                  }}
                />
              </label>
            </fieldset>
          )}
        </div>
        <footer className="pager">
          <span className={purged.length > 0 || preview.error ? "toned warn" : "muted"} role="status">
            {consequence()}
          </span>
          <Allowed permission="ADMINISTER" doing="Changing it">
            <Button
              type="submit"
              tone="primary"
              busy={saving.isPending}
              disabled={wanted === undefined || wanted === current}
            >
              Save
            </Button>
          </Allowed>
        </footer>
      </form>
      {asking && (
        <PurgeDialog
          title={`Keep ${counted(variables.snapshots, "snapshot")}?`}
          confirm={(count) => `${count > 0 ? "Purge, and keep" : "Keep"} ${variables.snapshots}`}
          change={variables}
          onConfirm={save}
          onClose={() => setAsking(false)}
        />
      )}
    </section>
  );
}
