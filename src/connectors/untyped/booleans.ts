/** Each is a word for true and a word for false. The later ones are what spreadsheets write in other languages. */
const PAIRS = [
  "true false",
  "yes no",
  "y n",
  "t f",
  "on off",
  "wahr falsch",
  "vrai faux",
  "verdadero falso",
  "verdadeiro falso",
  "vero falso",
  "waar onwaar",
  "sant falskt",
  "ja nein",
  "ja nej",
  "ja nee",
  "oui non",
].map((pair) => pair.split(" "));

const CELLS = new Map(PAIRS.flatMap((pair) => pair.map((word, index) => [word, String(index === 0)] as const)));

export function readBoolean(text: string): string | undefined {
  return CELLS.get(text.toLowerCase());
}

/** Whether a column's lowercase words make it boolean. `NO` alone may be Norway, and `F` alone a grade. */
export function areBooleans(words: ReadonlySet<string>): boolean {
  if (words.size === 1) return words.has("true") || words.has("false") || words.has("yes");
  return words.size === 2 && PAIRS.some((pair) => pair.every((word) => words.has(word)));
}
