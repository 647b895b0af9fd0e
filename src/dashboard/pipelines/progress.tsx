import { liveProgress } from "../client/live.ts";
import type { ActiveRun, Progress } from "../client/operations.generated.ts";
import { useStore } from "../client/store.ts";
import { withoutFlags } from "../client/wording.ts";
import { counted, formatCount } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";
import { CancelButton } from "./actions.tsx";

const STAGES = {
  WAITING: "Waiting",
  STAGING: "Staging",
  DIFFING: "Diffing",
  GATING: "Gating",
  DELIVERING: "Delivering",
  DONE: "Done",
};
const STEPS = ["WAITING", "STAGING", "DIFFING", "GATING", "DELIVERING"] as const;

const useProgress = (run: ActiveRun): Progress => useStore(liveProgress).get(run.id) ?? run.progress;

function howFar({ stage, rowsRead, rowsExpected, chunksStaged, chunksReused }: Progress): string {
  if (stage === "WAITING") return "Waiting for a worker, or for its turn";
  if (stage === "STAGING" && rowsRead === 0) return "Reading the source";
  const expected = stage === "STAGING" && rowsExpected !== null && rowsExpected >= rowsRead;
  const rows = expected
    ? `${formatCount(rowsRead)} of about ${counted(rowsExpected, "row")}`
    : counted(rowsRead, "row");
  return `${rows} · ${counted(chunksStaged, "chunk")}${chunksReused > 0 ? `, ${formatCount(chunksReused)} reused` : ""}`;
}

const describe = (progress: Progress) =>
  progress.waitingFor ? `${howFar(progress)} · waiting for ${progress.waitingFor}` : howFar(progress);

function Bar({ progress: { stage, rowsRead, rowsExpected } }: { progress: Progress }) {
  const share = stage === "STAGING" && rowsExpected ? Math.min(rowsRead / rowsExpected, 1) : undefined;
  return (
    <div
      className="bar"
      role="progressbar"
      aria-label={STAGES[stage]}
      aria-valuenow={share === undefined ? undefined : Math.round(share * 100)}
    >
      <div style={share === undefined ? undefined : { width: `${share * 100}%` }} />
    </div>
  );
}

export function CompactProgress({ run }: { run: ActiveRun }) {
  const progress = useProgress(run);
  return (
    <div className="stack tight small">
      <span>
        {progress.stage !== "WAITING" && <strong>{STAGES[progress.stage]} </strong>}
        <span className="muted">{describe(progress)}</span>
      </span>
      <Bar progress={progress} />
    </div>
  );
}

export function ProgressCard({ run }: { run: ActiveRun }) {
  const progress = useProgress(run);
  const reached = Object.keys(STAGES).indexOf(progress.stage);
  return (
    <section className="card progress" aria-label="Sync in progress">
      <div className="card-head">
        <ol className="steps">
          {STEPS.map((stage, index) => (
            <li key={stage} aria-current={index === reached ? "step" : undefined}>
              <Icon name={index < reached ? "done" : index === reached ? "spinner" : "circle"} />
              {STAGES[stage]}
            </li>
          ))}
        </ol>
        <span className="muted push">{describe(progress)}</span>
        <CancelButton run={run.id} />
        {run.error && <p className="toned warn whole-line">It will be tried again: {withoutFlags(run.error)}</p>}
      </div>
      <Bar progress={progress} />
    </section>
  );
}
