import { KINDS, totalOf } from "../changes/kinds.tsx";
import type { Stats } from "../client/operations.generated.ts";
import { counted } from "./format.ts";

/** Changes in words. Beside a verdict or a status, a sign would read as a negative number. */
export function Counts({ stats, none = "No changes" }: { stats: Stats; none?: string }) {
  if (totalOf(stats) === 0) return <span className="muted">{none}</span>;
  return (
    <span className="counts">
      {KINDS.filter(({ stat }) => stats[stat] > 0).map(({ stat, word, tone }) => (
        <span key={stat} className={`toned ${tone}`}>
          {counted(stats[stat], word.toLowerCase())}{" "}
        </span>
      ))}
    </span>
  );
}
