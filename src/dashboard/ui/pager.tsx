import { type ReactNode, useEffect } from "react";
import { setParams, usePlace } from "../shell/router.tsx";
import { Button } from "./button.tsx";
import { counted, formatCount, positiveInteger } from "./format.ts";
import { Icon } from "./icon.tsx";

interface Position {
  /** How many items this page has. Without it, the position is a page's number. */
  shown?: number;
  /** How many the whole list has, if that is known. */
  total?: number | null;
  noun?: string;
}

interface Props extends Position {
  pageInfo: { hasNextPage: boolean; endCursor: string | null };
  /** The URL parameter that holds the cursor. The same with "At" after it holds how much came before. */
  param?: string;
  children?: ReactNode;
}

/** `before` is undefined for a link that has a cursor alone. */
function describe(before: number | undefined, more: boolean, { shown, total, noun = "item" }: Position): string {
  if (shown === undefined) return before === undefined ? "A later page" : `Page ${formatCount(before + 1)}`;
  if (before === undefined || shown === 0) return `${counted(shown, noun)} on this page`;
  if (before === 0 && !more) return counted(shown, noun);
  // The list may have shrunk since the earlier pages were counted.
  const last = more ? Math.min(before + shown, total ?? Number.POSITIVE_INFINITY) : (total ?? before + shown);
  const range = `${formatCount(Math.max(last - shown, 0) + 1)}–${formatCount(last)}`;
  return more && !total
    ? `${noun.replace(/^./, (first) => first.toUpperCase())}s ${range}`
    : `${range} of ${counted(total ?? last, noun)}`;
}

/** Goes back a page whenever the main list's is empty, as the last one is once all on it is decided. */
export function useNearestPage(isEmpty: boolean): void {
  const { params, trail } = usePlace();
  useEffect(() => {
    if (!isEmpty || !params.has("after")) return;
    const earlier = trail[0] === "after" ? trail.slice(1) : [];
    const [at, to] = (earlier.pop() ?? "").split(" ");
    setParams({ after: to || null, afterAt: (to && at) || null }, { replace: true, trail: ["after", ...earlier] });
  }, [isEmpty, params, trail]);
}

/** Cursors only lead forward, so the way back is the trail of those that the reader came through. */
export function Pager({ pageInfo, param = "after", children, ...position }: Props) {
  const { params, trail } = usePlace();
  const cursor = params.get(param);
  const paged = cursor !== null || pageInfo.hasNextPage;
  if (!paged && !children && position.total === undefined) return null;
  const before = cursor === null ? 0 : positiveInteger(params.get(`${param}At`));
  const mine = trail[0] === param && cursor !== null ? trail.slice(1) : [];
  /** A page is what came before it, a space, and its cursor. */
  const turn = (button: HTMLElement, page: string, earlier: string[]) => {
    const [at, to] = page.split(" ");
    const main = { after: params.get("after"), afterAt: params.get("afterAt") };
    setParams({ ...main, [param]: to || null, [`${param}At`]: (to && at) || null }, { trail: [param, ...earlier] });
    const card = button.closest(".card");
    if (card && card.getBoundingClientRect().top < 0) card.scrollIntoView();
  };
  const next = `${before === undefined ? "" : before + (position.shown ?? 1)} ${pageInfo.endCursor}`;
  return (
    <footer className="pager">
      <span className="muted">
        {(paged || position.shown !== undefined) && describe(before, pageInfo.hasNextPage, position)}
        {children && (paged || position.shown !== undefined) && " · "}
        {children}
      </span>
      {paged && (
        <nav aria-label={param === "after" ? "Pages" : `Pages of ${position.noun ?? "earlier item"}s`}>
          <Button
            icon="left"
            disabled={cursor === null}
            onClick={({ currentTarget }) => turn(currentTarget, mine.at(-1) ?? "", mine.slice(0, -1))}
          >
            {cursor !== null && mine.length === 0 ? "First" : "Previous"}
          </Button>
          <Button
            disabled={!pageInfo.hasNextPage}
            onClick={({ currentTarget }) => {
              if (pageInfo.endCursor !== cursor)
                turn(currentTarget, next, [...mine, `${before ?? ""} ${cursor ?? ""}`]);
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
