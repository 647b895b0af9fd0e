/** What could move the cursor, reorder a line or hide in it. Joiners stay, since emoji and scripts need them. */
const UNSAFE = /[\p{Cc}\p{Cs}\u00ad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/gu;
const SHORT_ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

export function escapeCharacter(character: string): string {
  return SHORT_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** The text on one line that is safe on a terminal, with control characters spelt as in JSON. */
export function visible(text: string): string {
  return text.replace(UNSAFE, escapeCharacter);
}
