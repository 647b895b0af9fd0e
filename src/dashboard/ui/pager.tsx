import type { ReactNode } from "react";
import { setParams, usePlace } from "../shell/router.tsx";
import { Button } from "./button.tsx";
import { Icon } from "./icon.tsx";

interface Props {
  pageInfo: { hasNextPage: boolean; endCursor: string | null };
  /** The URL parameter that holds the cursor. */
  param?: string;
  children?: ReactNode;
}

/** Cursors only lead forward, so the way back is the trail of those that the reader came through. */
export function Pager({ pageInfo, param = "after", children }: Props) {
  const { params, trail } = usePlace();
  const cursor = params.get(param);
  const paged = cursor !== null || pageInfo.hasNextPage;
  if (!paged && !children) return null;
  const mine = trail[0] === param && cursor !== null ? trail.slice(1) : [];
  const turn = (button: HTMLElement, to: string | null, earlier: string[]) => {
    setParams({ after: params.get("after"), [param]: to || null }, { trail: [param, ...earlier] });
    const card = button.closest(".card");
    if (card && card.getBoundingClientRect().top < 0) card.scrollIntoView();
  };
  return (
    <footer className="pager">
      <span className="muted">{children}</span>
      {paged && (
        <nav aria-label="Pages">
          <Button
            icon="left"
            disabled={cursor === null}
            onClick={({ currentTarget }) => turn(currentTarget, mine.at(-1) ?? null, mine.slice(0, -1))}
          >
            {cursor !== null && mine.length === 0 ? "First" : "Previous"}
          </Button>
          <Button
            disabled={!pageInfo.hasNextPage}
            onClick={({ currentTarget }) => {
              if (pageInfo.endCursor !== cursor) turn(currentTarget, pageInfo.endCursor, [...mine, cursor ?? ""]);
            }}
          >
            Next
            <Icon name="right" />
          </Button>
        </nav>
      )}
    </footer>
  );
}
