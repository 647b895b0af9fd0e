import type { ReactNode } from "react";
import type { Json } from "../client/json.ts";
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

type Keyed = Pick<PipelineSummary, "name" | "keyColumns">;

export function KeyLink({ pipeline: { name, keyColumns }, rowKey }: { pipeline: Keyed; rowKey: Json }) {
  const columns = columnsOfKey(keyColumns, rowKey);
  const parts = keyParts(columns, rowKey);
  return (
    <Link
      className="link"
      to={paths.history(name, parts, undefined, earlierKey(keyColumns, columns))}
      title="Why did this row change?"
    >
      <Key columns={columns} parts={parts} />
    </Link>
  );
}

interface ItemProps {
  pipeline: Keyed;
  change: ShownChange;
  checkbox?: ReactNode;
  badge?: ReactNode;
  /** Shown under the key. */
  children?: ReactNode;
}

export function ChangeItem({ pipeline, change, checkbox, badge, children }: ItemProps) {
  return (
    <li className="change">
      <div className="subject">
        {checkbox}
        <div>
          <div className="row">
            <KindBadge kind={change.kind} />
            <KeyLink pipeline={pipeline} rowKey={change.key} />
            {badge && <span className="push">{badge}</span>}
          </div>
          {children}
        </div>
      </div>
      <FieldDiff change={change} focus={usePlace().params.get("column")} />
    </li>
  );
}
