import { type ReactNode, useState } from "react";
import { type Json, textOf } from "../client/json.ts";
import { counted } from "../ui/format.ts";
import { differingRange, type Piece, piecesOf, type Range } from "./pieces.ts";

/** How much of a text is shown before the reader asks for more. */
const LIMITS = { cell: 120, field: 240, block: 1_200, whole: Number.POSITIVE_INFINITY };
const CONTEXT = 60;

function render({ at, text, kind, name }: Piece): ReactNode {
  if (kind === "plain") return text;
  return (
    <span key={at} className={kind === "spaces" ? "spaces" : "unseen"} role="img" title={name} aria-label={name}>
      {text}
    </span>
  );
}

interface TextProps {
  text: string;
  /** The part to highlight. */
  marked?: Range;
  /** A cell is cut short for good; the others can be opened. */
  size?: keyof typeof LIMITS;
}

/** Text in which nothing is invisible. */
export function Text({ text, marked, size = "field" }: TextProps) {
  const [whole, setWhole] = useState(false);
  const cut = !whole && text.length > LIMITS[size];
  const start = cut && marked ? Math.max(marked[0] - CONTEXT, 0) : 0;
  const end = cut ? Math.min(start + LIMITS[size], text.length) : text.length;
  const [from, to] = marked ? [marked[0], Math.min(marked[1], end)] : [end, end];
  return (
    <>
      <bdi className="text">
        {start > 0 && <span className="muted">…</span>}
        {piecesOf(text, [start, from]).map(render)}
        {from < to && <mark>{piecesOf(text, [from, to]).map(render)}</mark>}
        {piecesOf(text, [to, end]).map(render)}
        {end < text.length && <span className="muted">…</span>}
      </bdi>
      {cut && size !== "cell" && (
        <button type="button" className="link more" onClick={() => setWhole(true)}>
          Show all {counted(text.length, "character")}
        </button>
      )}
    </>
  );
}

interface Props extends Pick<TextProps, "size"> {
  /** Undefined when the row has no such column. */
  value: Json | undefined;
  /** The other side of a change. What differs from it is highlighted. */
  against?: Json;
}

export function Value({ value, against, size }: Props) {
  if (value === undefined) return <span className="absent">no such column</span>;
  if (value === null) return <span className="token">NULL</span>;
  if (value === "") return <span className="token hollow">empty</span>;
  const text = textOf(value);
  const marked = against === undefined || against === null ? undefined : differingRange(text, textOf(against));
  return <Text text={text} marked={marked} size={size} />;
}
