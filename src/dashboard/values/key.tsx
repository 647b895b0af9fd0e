import { Fragment } from "react";
import { Value } from "./value.tsx";

/** How much of each end of a shared stretch stays, and how much longer it must be for cutting to help. */
const [EDGE, WORTH_CUTTING] = [8, 8];

function shortened(shared: string[]): string {
  if (shared.length <= 2 * EDGE + WORTH_CUTTING) return shared.join("");
  return `${shared.slice(0, EDGE).join("")}…${shared.slice(-EDGE).join("")}`;
}

const isLong = (text: string) => text.length > 4 * EDGE;

/** Shortens the start and the end that all the long texts share, and never what tells them apart. */
export function toldApart(texts: readonly string[]): string[] {
  const all = [...new Set(texts.filter(isLong))].map((text) => [...text]);
  if (all.length < 2) return [...texts];
  const [first = []] = all;
  const shortest = Math.min(...all.map(({ length }) => length));
  let [head, tail] = [0, 0];
  while (head < shortest && all.every((each) => each[head] === first[head])) head++;
  while (tail < shortest - head && all.every((each) => each.at(-1 - tail) === first.at(-1 - tail))) tail++;
  const [start, end] = [shortened(first.slice(0, head)), shortened(first.slice(first.length - tail))];
  return texts.map((text) => (isLong(text) ? start + [...text].slice(head, -tail || undefined).join("") + end : text));
}

/** A key's values, in the order of its columns. A long one wraps, since keys that are cut look alike. */
export function Key({ columns, parts }: { columns: readonly string[]; parts: readonly string[] }) {
  return (
    <span className="mono key">
      {columns.map((column, index) => (
        <Fragment key={column}>
          {index > 0 && <span className="key-separator">|</span>}
          <Value value={parts[index]} size="whole" />
        </Fragment>
      ))}
    </span>
  );
}
