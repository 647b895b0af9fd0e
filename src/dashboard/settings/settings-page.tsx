import { useQuery } from "@tanstack/react-query";
import { type PipelineSummary, Settings } from "../client/operations.generated.ts";
import { apiQuery } from "../client/queries.ts";
import { SyncButton } from "../pipelines/actions.tsx";
import { NextRun } from "../pipelines/status.tsx";
import { Facts } from "../ui/facts.tsx";
import { counted, formatBytes } from "../ui/format.ts";
import { Allowed } from "../ui/roles.tsx";
import { Loaded } from "../ui/states.tsx";
import { RetentionForm } from "./retention-form.tsx";

function Configuration({ pipeline }: { pipeline: PipelineSummary }) {
  const { source, destination, keyColumns, schedule } = pipeline;
  const reconciles = destination !== null && pipeline.configured;
  return (
    <div className="card">
      <div className="card-body">
        <Facts
          facts={{
            Source: source ? `${source.name} (${source.type})` : "Not configured",
            Destination: destination ? `${destination.name} (${destination.type})` : "None",
            Key: keyColumns.join(", ") || "Found by the first sync",
            Schedule: schedule && (
              <>
                <code>{schedule.cron}</code>
                {schedule.cron !== "continuous" && ` in ${schedule.timezone}`}
              </>
            ),
            "Next run": <NextRun pipeline={pipeline} />,
          }}
        />
      </div>
      {reconciles && (
        <footer className="pager">
          <span className="muted">
            Every sync notices edits in the destination. Reconciling reads it even if nothing shows one.
          </span>
          <Allowed permission="OPERATE" doing="Reconciling">
            <SyncButton pipeline={pipeline} reconcile />
          </Allowed>
        </footer>
      )}
    </div>
  );
}

export function SettingsPage({ pipeline }: { pipeline: PipelineSummary }) {
  const query = useQuery(apiQuery(Settings, { pipeline: pipeline.name }));
  return (
    <div className="settings">
      <div>
        <h2>Staging</h2>
        <p className="muted">What Rowtrail keeps of each sync.</p>
      </div>
      <Loaded query={query}>
        {({ pipeline: found }) => {
          if (!found) return null;
          const { snapshots, historyDays, keep } = found.retention;
          return (
            <div className="stack">
              <RetentionForm key={snapshots} name={pipeline.name} current={snapshots} />
              <div className="card card-body">
                <Facts
                  facts={{
                    "Storage used": `About ${formatBytes(found.storageBytes)}`,
                    "Row history is kept": historyDays === null ? "For ever" : `For ${counted(historyDays, "day")}`,
                    "Also kept":
                      keep &&
                      `The last snapshot of ${counted(keep.daily, "day")} and ${counted(keep.monthly, "month")}`,
                    "Chunk size": counted(found.chunkSize, "row"),
                  }}
                />
              </div>
            </div>
          );
        }}
      </Loaded>
      <div>
        <h2>Pipeline</h2>
        <p className="muted">Set in the configuration file.</p>
      </div>
      <Configuration pipeline={pipeline} />
    </div>
  );
}
