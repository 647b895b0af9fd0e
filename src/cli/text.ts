// Users' text on a terminal.
import picocolors from "picocolors";

/** What could move the cursor, reorder a line or hide in it. Joiners stay, since emoji and scripts need them. */
const UNSAFE = /[\p{Cc}\p{Cs}\u00ad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/gu;
const SHORT_ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

export function escapeCharacter(character: string): string {
  return SHORT_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** The text on one line, with control characters spelt as in JSON. */
export function visible(text: string): string {
  return text.replace(UNSAFE, escapeCharacter);
}

/** Like `visible`, for text whose line breaks are meant. */
export function visibleLines(text: string): string {
  return text.split(/\r?\n/).map(visible).join("\n");
}

function coloursOf(output: NodeJS.WriteStream) {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const wanted = FORCE_COLOR ? !["0", "false"].includes(FORCE_COLOR) : Boolean(output.isTTY) && TERM !== "dumb";
  return picocolors.createColors(wanted && !NO_COLOR);
}

export const colours = coloursOf(process.stdout);
export const noteColours = coloursOf(process.stderr);

export function number(count: number): string {
  return count.toLocaleString("en-US");
}

/** To the second, in UTC. */
export function time(at: Date): string {
  return `${at.toISOString().slice(0, 19).replace("T", " ")} UTC`;
}
