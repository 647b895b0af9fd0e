import { describeStats, KINDS, totalOf } from "../changes/kinds.tsx";
import type { ChartedRun } from "../client/operations.generated.ts";
import { STATES } from "../ui/badges.tsx";
import { counted, formatTime } from "../ui/format.ts";

const SLOTS = 20;
const [STEP, WIDTH, ABOVE, BELOW] = [10, 6, 23, 11];
const NONE = { inserts: 0, updates: 0, deletes: 0 };

/**
 * A bar for each run, oldest first. Inserts are solid, updates are hollow and deletes hang below the line, so colour
 * isn't needed. The scale is logarithmic, or a first load would flatten every other run.
 */
export function RunChart({ runs }: { runs: readonly ChartedRun[] }) {
  const all = runs.map(({ stats }) => stats ?? NONE);
  const largest = Math.log1p(Math.max(10, ...all.map(totalOf)));
  const scaled = (count: number, room: number) => (count === 0 ? 0 : Math.max((Math.log1p(count) / largest) * room, 3));
  const sum = (stat: keyof typeof NONE) => all.reduce((total, stats) => total + stats[stat], 0);
  const totals = { inserts: sum("inserts"), updates: sum("updates"), deletes: sum("deletes") };
  return (
    <svg
      className="chart"
      width={SLOTS * STEP}
      height={ABOVE + BELOW + 2}
      role="img"
      aria-label={`The last ${counted(runs.length, "run")}: ${describeStats(totals)}`}
    >
      <path className="axis" d={`M0 ${ABOVE + 0.5}h${SLOTS * STEP}`} />
      {runs.map(({ id, status, queuedAt, stats }, age) => {
        const { inserts, updates, deletes } = stats ?? NONE;
        const height = scaled(inserts + updates, ABOVE);
        const share = inserts === 0 || updates === 0 ? Math.sign(inserts) : inserts / (inserts + updates);
        const solid = Math.round(height * share);
        return (
          <g key={id} transform={`translate(${(SLOTS - 1 - age) * STEP + 2} ${ABOVE})`}>
            <title>{`${formatTime(queuedAt)}, ${STATES[status].word}: ${describeStats(stats ?? NONE)}`}</title>
            <rect className="target" x={-2} y={-ABOVE} width={STEP} height={ABOVE + BELOW + 2} />
            <rect className="tick" width={WIDTH} height={1} />
            {inserts > 0 && <rect className="inserts" y={-solid} width={WIDTH} height={solid} />}
            {updates > 0 && (
              <rect
                className="updates"
                x={0.5}
                y={0.5 - Math.round(height)}
                width={WIDTH - 1}
                height={Math.max(Math.round(height) - solid - 1, 1)}
              />
            )}
            {deletes > 0 && (
              <rect className="deletes" y={2} width={WIDTH} height={Math.round(scaled(deletes, BELOW))} />
            )}
            {status === "FAILED" && <path className="failure" d="m0-9 6 6m0-6-6 6" />}
          </g>
        );
      })}
    </svg>
  );
}

export function ChartLegend() {
  return (
    <p className="legend muted small">
      {KINDS.map(({ stat }) => (
        <span key={stat} className="inline">
          <svg className="chart" width={8} height={12} aria-hidden="true">
            <rect
              className={stat}
              x={0.5}
              y={stat === "deletes" ? 7 : 1.5}
              width={7}
              height={stat === "deletes" ? 5 : 9}
            />
          </svg>
          {stat === "deletes" ? "deletes, below the line" : stat}
        </span>
      ))}
      <span>Logarithmic scale</span>
    </p>
  );
}
