import { useState } from "react";
import { withoutFlags } from "../client/wording.ts";
import { formatCount } from "../ui/format.ts";
import { Icon } from "../ui/icon.tsx";

const FIRST_SHOWN = 6;

/** Advice for whoever edits the configuration, which the gate gives among its reasons. */
const isAdvice = (reason: string): boolean => reason.includes("If this table often changes that much");

/** For a list, where there is no room for advice. */
export const inBrief = (reasons: readonly string[]): string =>
  withoutFlags(reasons.filter((each) => !isAdvice(each)).join(". "));

interface Props {
  reasons: readonly string[];
  /** None is folded away, however many there are. */
  whole?: boolean;
  label?: string;
}

export function Reasons({ reasons, whole, label = "Reasons" }: Props) {
  const [opened, setOpened] = useState(false);
  if (reasons.length === 0) return null;
  const [causes, advice] = [reasons.filter((each) => !isAdvice(each)), reasons.filter(isAdvice)];
  const shown = whole || opened ? causes : causes.slice(0, FIRST_SHOWN);
  return (
    <div>
      <ul className="reasons" aria-label={label}>
        {shown.map((reason) => (
          <li key={reason}>
            <Icon name="alert" />
            {withoutFlags(reason)}
          </li>
        ))}
      </ul>
      {shown.length < causes.length && (
        <button type="button" className="link" onClick={() => setOpened(true)}>
          Show all {formatCount(causes.length)}
        </button>
      )}
      {advice.length > 0 && (
        <details className="advice">
          <summary>If this much change is normal</summary>
          {advice.map((text) => (
            <p key={text}>{text}</p>
          ))}
        </details>
      )}
    </div>
  );
}
