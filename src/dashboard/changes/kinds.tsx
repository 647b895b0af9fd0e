import type { ChangeKind, Stats } from "../client/operations.generated.ts";
import { counted, formatCount, listed } from "../ui/format.ts";

export const KINDS = [
  { kind: "ADD", stat: "inserts", word: "Insert", sign: "+", tone: "good" },
  { kind: "UPDATE", stat: "updates", word: "Update", sign: "Δ", tone: "info" },
  { kind: "DELETE", stat: "deletes", word: "Delete", sign: "−", tone: "bad" },
] as const;

export const totalOf = (stats: Stats): number => stats.inserts + stats.updates + stats.deletes;

export const kindIn = (params: URLSearchParams): ChangeKind | undefined =>
  KINDS.find(({ kind }) => kind === params.get("kind"))?.kind;

export function describeStats(stats: Stats): string {
  const parts = KINDS.filter(({ stat }) => stats[stat] > 0).map(({ stat, word }) =>
    counted(stats[stat], word.toLowerCase()),
  );
  return parts.length > 0 ? listed(parts) : "no changes";
}

export function StatsSummary({ stats }: { stats: Stats }) {
  if (totalOf(stats) === 0) return <span className="muted">No changes</span>;
  return (
    <span className="stats" role="img" aria-label={describeStats(stats)} title={describeStats(stats)}>
      {KINDS.filter(({ stat }) => stats[stat] > 0).map(({ stat, sign, tone }) => (
        <span key={stat} className={`toned ${tone}`}>
          {sign}
          {formatCount(stats[stat])}
        </span>
      ))}
    </span>
  );
}

export function KindBadge({ kind }: { kind: ChangeKind }) {
  const { word, sign, tone } = KINDS.find((each) => each.kind === kind) ?? KINDS[1];
  return (
    <span className={`badge ${tone}`}>
      <span className="mono" aria-hidden="true">
        {sign}
      </span>
      {word}
    </span>
  );
}
