import { differingRange } from "../values/pieces.ts";
import { Text } from "../values/value.tsx";

interface Props {
  hash: string;
  canonical: string;
  /** The other side's string, in a change. */
  against?: string | null;
  side?: "before" | "after";
}

export function Canonical({ hash, canonical, against, side }: Props) {
  return (
    <dl className="canonical">
      <dt>Canonical string {side}</dt>
      <dd className="mono">
        <Text size="block" text={canonical} marked={against ? differingRange(canonical, against) : undefined} />
      </dd>
      <dt>SHA-256</dt>
      <dd className="mono muted">{hash}</dd>
    </dl>
  );
}
