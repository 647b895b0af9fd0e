export type Range = [start: number, end: number];

export interface Piece {
  at: number;
  kind: "plain" | "spaces" | "unseen";
  /** What to show. */
  text: string;
  name?: string;
}

// Spaces, other white space, and what has no width or turns the text around. A joiner inside an emoji is left alone.
const SUSPECT = / +|(?!(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)\u200d)[\p{Z}\p{Cc}\p{Cf}\p{Cs}]/gu;

const NAMED: Record<string, [text: string, name: string]> = {
  "\t": ["\\t", "tab"],
  "\n": ["\\n", "line feed"],
  "\r": ["\\r", "carriage return"],
  "\u00a0": ["NBSP", "no-break space"],
  "\u200b": ["ZWSP", "zero-width space"],
  "\ufeff": ["BOM", "byte order mark"],
};

function unseen(character: string, at: number): Piece {
  const code = `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
  const [text, name] = NAMED[character] ?? [code, `invisible character ${code}`];
  return { at, kind: "unseen", text, name };
}

/** Moves a position out of the middle of a surrogate pair. */
function whole(text: string, at: number): number {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at;
}

/** Splits part of a text into what reads as it is, and what a reader would miss. One space between words is plain. */
export function piecesOf(text: string, range: Range): Piece[] {
  const [start, end] = [whole(text, range[0]), whole(text, range[1])];
  const pieces: Piece[] = [];
  let done = start;
  const plainUntil = (at: number) => at > done && pieces.push({ at: done, kind: "plain", text: text.slice(done, at) });
  for (const { 0: found, index } of text.slice(start, end).matchAll(SUSPECT)) {
    const at = start + index;
    if (found === " " && (text[at - 1] ?? " ") !== " " && (text[at + 1] ?? " ") !== " ") continue;
    plainUntil(at);
    const name = found.length === 1 ? "1 space" : `${found.length} spaces`;
    pieces.push(found.startsWith(" ") ? { at, kind: "spaces", text: found, name } : unseen(found, at));
    done = at + found.length;
  }
  plainUntil(end);
  return pieces;
}

/** Short values are quicker to read whole than in parts. */
const WORTH_MARKING = 12;

/** The part of a text that another lacks, if they have enough in common for that to help. */
export function differingRange(text: string, other: string): Range | undefined {
  const shorter = Math.min(text.length, other.length);
  let [head, tail] = [0, 0];
  while (head < shorter && text[head] === other[head]) head++;
  while (tail < shorter - head && text.at(-1 - tail) === other.at(-1 - tail)) tail++;
  return shorter >= WORTH_MARKING && head + tail >= shorter / 2 ? [head, text.length - tail] : undefined;
}
