import type { ReactNode } from "react";
import type { PipelineSummary, ShownChange } from "../client/operations.generated.ts";
import { columnsOfKey, earlierKey, keyParts, paths } from "../shell/paths.ts";
import { Link, usePlace } from "../shell/router.tsx";
import { Key } from "../values/key.tsx";
import { FieldDiff } from "./field-diff.tsx";
import { KindBadge } from "./kinds.tsx";

interface ListProps {
  subject: ReactNode;
  before: string;
  after: string;
  children: ReactNode;
}

/** The props are the headings. */
export function ChangeList({ subject, before, after, children }: ListProps) {
  return (
    <div className="changes">
      <div className="changes-head">
        <div className="inline">{subject}</div>
        <div className="sides">
          <span>Column</span>
          <span>{before}</span>
          <span>{after}</span>
        </div>
      </div>
      <ol aria-label="Changes">{children}</ol>
    </div>
  );
}

interface ItemProps {
  pipeline: PipelineSummary;
  change: ShownChange;
  checkbox?: ReactNode;
  badge?: ReactNode;
  /** Shown under the key. */
  children?: ReactNode;
}

export function ChangeItem({ pipeline: { name, keyColumns }, change, checkbox, badge, children }: ItemProps) {
  const columns = columnsOfKey(keyColumns, change.key);
  const parts = keyParts(columns, change.key);
  const history = paths.history(name, parts, undefined, earlierKey(keyColumns, columns));
  return (
    <li className="change">
      <div className="subject">
        {checkbox}
        <div>
          <div className="row">
            <KindBadge kind={change.kind} />
            <Link className="link" to={history} title="Why did this row change?">
              <Key columns={columns} parts={parts} />
            </Link>
            {badge && <span className="push">{badge}</span>}
          </div>
          {children}
        </div>
      </div>
      <FieldDiff change={change} focus={usePlace().params.get("column")} />
    </li>
  );
}
