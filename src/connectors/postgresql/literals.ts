// The text forms of Postgres's arrays, ranges and records.

export type Items = (string | null | Items)[];

const MAX_DIMENSIONS = 6;
const BOUNDS = /^\s*(?:(?:\[[^\]]*\]\s*){1,6}=\s*)?/;
const isSpace = (character: string | undefined) => character !== undefined && " \t\n\r\v\f".includes(character);

/** Reads up to one of `ends` that isn't quoted or escaped. `kept` is the value's length less any bare final spaces. */
function scan(text: string, start: number, ends: string) {
  let [value, at, kept, inQuotes, bare] = ["", start, 0, false, true];
  for (; at < text.length && (inQuotes || !ends.includes(text.charAt(at))); at++) {
    const character = text.charAt(at);
    const escapes = character === "\\" || (inQuotes && character === '"' && text[at + 1] === '"');
    if (escapes) value += text.charAt(++at);
    else if (character === '"') inQuotes = !inQuotes;
    else value += character;
    bare &&= !escapes && character !== '"';
    if (escapes || inQuotes || !isSpace(character)) kept = value.length;
  }
  return { value, end: at, kept, bare };
}

/** Undefined if the text isn't an array. `bounds` is what stands before one that doesn't start at 1: `[0:2]=`. */
export function parseArray(text: string, delimiter: string): { bounds: string; items: Items } | undefined {
  const bounds = BOUNDS.exec(text)?.[0] ?? "";
  let at = bounds.length;
  function next(): string | undefined {
    while (isSpace(text[at])) at++;
    return text[at];
  }
  function element(): string | null | undefined {
    const { value, end, kept, bare } = scan(text, at, `${delimiter}{}`);
    at = end;
    const trimmed = value.slice(0, kept);
    return bare && trimmed === "" ? undefined : bare && trimmed.toUpperCase() === "NULL" ? null : trimmed;
  }
  function list(depth: number): Items | undefined {
    if (next() !== "{" || depth > MAX_DIMENSIONS) return undefined;
    const items: Items = [];
    do {
      at++;
      if (next() === "}" && items.length === 0) break;
      const item = next() === "{" ? list(depth + 1) : element();
      if (item === undefined) return undefined;
      items.push(item);
    } while (next() === delimiter);
    return text[at++] === "}" ? items : undefined;
  }
  const items = list(1);
  return items && next() === undefined ? { bounds, items } : undefined;
}

const quoted = (text: string) => `"${text.replace(/["\\]/g, "\\$&")}"`;

export function spellArray(items: Items, delimiter: string): string {
  const spelled = items.map((item) => {
    if (typeof item !== "string") return item === null ? "NULL" : spellArray(item, delimiter);
    return /^(null)?$|["\\{} \t\n\r\v\f]/i.test(item) || item.includes(delimiter) ? quoted(item) : item;
  });
  return `{${spelled.join(delimiter)}}`;
}

export function mapItems(items: Items, change: (item: string) => string): Items {
  return items.map((item) => (typeof item === "string" ? change(item) : item && mapItems(item, change)));
}

/** Changes the fields of a record, or the bounds of a range or multirange. What is malformed is left for the server. */
export function mapFields(text: string, form: "record" | "range", change: (field: string, at: number) => string) {
  const [opens, ends] = form === "record" ? ["(", ",)"] : ["([", ",)]"];
  let [changed, position] = ["", -1];
  for (let at = 0; at < text.length; ) {
    const mark = text.charAt(at++);
    changed += mark;
    position = opens.includes(mark) ? 0 : mark === "," && position >= 0 ? position + 1 : -1;
    if (position < 0) continue;
    const { value, end } = scan(text, at, ends);
    const field = end === at ? value : change(value, position);
    changed += field === value ? text.slice(at, end) : quoted(field);
    at = end;
  }
  return changed;
}
