import { quote } from "../../base/index.js";
import type { Scanner, Window } from "../files/split.js";

const VISIBLE = /[^ \t\r\n]/g;
const [QUOTE, BACKSLASH, OPEN, CLOSE] = [0x22, 0x5c, 0x7b, 0x7d];

function nextVisible(text: string, from: number): number {
  VISIBLE.lastIndex = from;
  return VISIBLE.test(text) ? VISIBLE.lastIndex - 1 : text.length;
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let slashes = 0;
    while (text.charCodeAt(at - 1 - slashes) === BACKSLASH) slashes++;
    if (slashes % 2 === 0) return at;
  }
  return text.length;
}

/** The position after the object that opens at `start`, or -1 if the text ends first. */
function endOfObject(text: string, start: number): number {
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === OPEN) depth++;
    else if (code === CLOSE && --depth === 0) return at + 1;
  }
  return -1;
}

type State = "start" | "lines" | "opened" | "row" | "comma" | "closed";

/** For each state: where a character leads, and what to ask for when it leads nowhere. */
const STEPS: Record<State, { next: Record<string, State>; expected: string }> = {
  start: { next: { "[": "opened", "{": "lines" }, expected: "an array of objects, or an object on each line" },
  lines: { next: { "{": "lines" }, expected: "an object on each line" },
  opened: { next: { "{": "row", "]": "closed" }, expected: "an object for each row" },
  row: { next: { ",": "comma", "]": "closed" }, expected: "a comma or the end of the array" },
  comma: { next: { "{": "row", "]": "closed" }, expected: "an object for each row" },
  closed: { next: {}, expected: "nothing after the array" },
};

export interface JsonScanner {
  scan: Scanner;
  /** Undefined while the file has shown only spaces. */
  layout(): "array" | "lines" | undefined;
  /** Whether a line has ended since the last object. */
  endsLine(): boolean;
}

/** Finds the objects of an array or of JSON Lines. What is inside them is checked when they are parsed. */
export function jsonScanner(): JsonScanner {
  let state: State = "start";
  let endsLine = true;

  function scan({ text, last, record, fail }: Window): number {
    let end = 0;
    for (let at = nextVisible(text, 0); at < text.length; ) {
      const { next, expected } = STEPS[state];
      const found = () => quote(Buffer.from(text.slice(at, at + 20), "latin1").toString());
      const following =
        next[text.charAt(at)] ?? fail(at, `expected ${expected}, and found ${found()}. Correct the file.`);
      end = at + 1;
      if (text.charCodeAt(at) === OPEN) {
        end = endOfObject(text, at);
        if (end < 0) return last ? fail(at, "this object never ends. The file may be cut off: save it again.") : at;
        record(at, end);
        endsLine = false;
      }
      state = following;
      at = nextVisible(text, end);
    }
    if (last && !["start", "lines", "closed"].includes(state)) {
      fail(text.length, "the array never ends. The file may be cut off: save it again.");
    }
    endsLine ||= /[\r\n]/.test(text.slice(end));
    return text.length;
  }

  return {
    scan,
    endsLine: () => endsLine,
    layout: () => (state === "start" ? undefined : state === "lines" ? state : "array"),
  };
}
