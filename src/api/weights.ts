// About how many bytes things take in V8. The figures need only be right within a small factor, for any data.
import type { DocumentNode } from "graphql";

const [SLOT, STRING, OBJECT, MEMBER] = [8, 16, 40, 32];
/** A token, and its share of the syntax tree. */
const TOKEN = 300;

/** JSON and UTF-8 take up to six bytes for any other character. */
const ONE_BYTE_EACH = /^[ -~]*$/;

function weigh(value: unknown, ofText: (text: string) => number, seen?: WeakSet<object>): number {
  if (typeof value === "string") return STRING + ofText(value);
  if (typeof value !== "object" || value === null || seen?.has(value)) return 0;
  seen?.add(value);
  if (ArrayBuffer.isView(value)) return OBJECT + value.byteLength;
  let bytes = OBJECT;
  if (Array.isArray(value)) for (const item of value) bytes += SLOT + weigh(item, ofText, seen);
  else for (const name in value) bytes += MEMBER + name.length + weigh(Reflect.get(value, name), ofText, seen);
  return bytes;
}

/** What was read. An object that is in `seen` has been counted already. */
export function keptBytes(value: unknown, seen?: WeakSet<object>): number {
  return weigh(value, ({ length }) => length, seen);
}

/** A value in a result, which is copied into the response each time that it is there. */
export function sentBytes(value: unknown): number {
  return weigh(value, (text) => (ONE_BYTE_EACH.test(text) ? text.length : Buffer.byteLength(JSON.stringify(text))));
}

export function documentBytes({ loc }: DocumentNode): number {
  let tokens = 0;
  for (let token = loc?.startToken ?? null; token; token = token.next) tokens++;
  return tokens * TOKEN;
}
