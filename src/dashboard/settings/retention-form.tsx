import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { SetRetention, WouldPurge } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { accepted, request } from "../client/request.ts";
import { useMay } from "../shell/viewer.ts";
import { Button } from "../ui/button.tsx";
import { ConfirmDialog } from "../ui/dialog.tsx";
import { counted, positiveInteger } from "../ui/format.ts";
import { Time } from "../ui/time.tsx";
import { toast } from "../ui/toasts.tsx";

const PRESETS = [
  { count: 5, use: "Frequent syncs, low cost" },
  { count: 10, use: "Default" },
  { count: 30, use: "Audits" },
];

const purgedIn = (data: WouldPurge | undefined) => data?.pipeline?.retention.wouldPurge ?? [];

export function RetentionForm({ name, current }: { name: string; current: number }) {
  const [preset, setPreset] = useState(PRESETS.find(({ count }) => count === current)?.count);
  const [typed, setTyped] = useState(preset ? "" : String(current));
  const [asking, setAsking] = useState(false);
  const administers = useMay("ADMINISTER");
  const saving = useMutation({ mutationFn: saveOrAsk });
  const wanted = preset ?? positiveInteger(typed);
  const variables = { pipeline: name, snapshots: wanted ?? current };
  const preview = useQuery({ ...apiQuery(WouldPurge, variables), placeholderData: undefined });
  const purged = purgedIn(preview.data);

  async function save(): Promise<void> {
    accepted((await request(SetRetention, variables)).setRetention);
    toast(`${name} now keeps ${counted(variables.snapshots, "snapshot")}.`);
  }

  async function saveOrAsk(): Promise<void> {
    // Asked afresh: the preview may still be on its way, or a sync may just have sealed another snapshot.
    if (purgedIn(await request(WouldPurge, variables)).length > 0) setAsking(true);
    else await save();
  }

  function consequence(): string {
    if (wanted === undefined) return "Give a whole number, 1 or more.";
    if (wanted === current) return `${name} keeps its newest ${counted(current, "snapshot")}.`;
    if (!preview.data) return "";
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
          <span className={purged.length > 0 ? "toned warn" : "muted"} role="status">
            {consequence()}
          </span>
          {administers && (
            <Button
              type="submit"
              tone="primary"
              busy={saving.isPending}
              disabled={wanted === undefined || wanted === current}
            >
              Save
            </Button>
          )}
        </footer>
      </form>
      {asking && (
        <ConfirmDialog
          title={`Purge ${counted(purged.length, "snapshot")}?`}
          confirm={`Purge, and keep ${variables.snapshots}`}
          tone="danger"
          disabled={purged.length === 0}
          onConfirm={save}
          onClose={() => setAsking(false)}
        >
          <p>
            These can then no longer be opened, compared, exported or restored, and that can't be undone. Each row's
            history stays.
          </p>
          <ul className="coverage purged scroller">
            {purged.map(({ number, createdAt }) => (
              <li key={number}>
                Snapshot {number}{" "}
                <span className="muted">
                  <Time at={createdAt} />
                </span>
              </li>
            ))}
          </ul>
        </ConfirmDialog>
      )}
    </section>
  );
}
