import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { failureOf, refresh } from "../client/queries.ts";
import { Button, LinkButton } from "./button.tsx";
import { Icon, type IconName } from "./icon.tsx";
import { ROLES_WITH } from "./roles.tsx";

const NOTICE_ICONS = { info: "info", warn: "alert", bad: "failed" } as const;

export function Notice(props: { tone: keyof typeof NOTICE_ICONS; action?: ReactNode; children: ReactNode }) {
  return (
    <div className={`notice ${props.tone}`} role={props.tone === "bad" ? "alert" : "status"}>
      <Icon name={NOTICE_ICONS[props.tone]} />
      <div className="notice-text">{props.children}</div>
      {props.action}
    </div>
  );
}

export function Empty(props: { icon: IconName; title: string; action?: ReactNode; children?: ReactNode }) {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon name={props.icon} />
      </span>
      <h2>{props.title}</h2>
      {props.children && <p>{props.children}</p>}
      {props.action}
    </div>
  );
}

export function Skeleton() {
  return (
    <div className="skeleton" role="progressbar" aria-label="Loading">
      <div />
      <div />
      <div />
      <div />
    </div>
  );
}

/** A query's error, its skeleton, or its data. The last data stays, dimmed, while the next is on its way. */
export function Loaded<Result>({
  query,
  children,
}: {
  query: UseQueryResult<Result>;
  children(data: Result): ReactNode;
}) {
  const failure = failureOf(query);
  if (failure) {
    return (
      <div role="alert">
        <Empty
          icon="alert"
          title="This couldn't be loaded"
          action={<Button onClick={() => refresh()}>Try again</Button>}
        >
          {failure.message}
        </Empty>
      </div>
    );
  }
  if (query.data === undefined) return <Skeleton />;
  return (
    <div className="loaded" aria-busy={query.isPlaceholderData}>
      {children(query.data)}
    </div>
  );
}

export function NotFound({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <>
      <h1 className="unshown">Not found</h1>
      <Empty icon="search" title={title} action={<LinkButton to="/">All pipelines</LinkButton>}>
        {children}
      </Empty>
    </>
  );
}

export function RowsHidden() {
  return (
    <Empty icon="lock" title="Your role doesn't see rows">
      You see status and counts here. Keys and values need the role {ROLES_WITH.READ_ROWS}.
    </Empty>
  );
}
