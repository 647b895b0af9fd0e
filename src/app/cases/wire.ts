// How a use case travels: `POST /commands/NAME` with its input as JSON, answered by a line for each `Sent`. The answer
// comes with a number in place of each list, and the lists follow it in their order. An empty line only shows life.
import { parse, stringify } from "devalue";
import { escapeCharacter, version } from "../../base/index.js";

export const USE_CASE_PATH = "/commands/";
export const VERSION_HEADER = "rowtrail-version";
export const WIRE_TYPE = "application/x-ndjson";

/** What the server passes on to whoever watches. */
export const TOLD = ["onProgress", "onWait", "onStatus", "onNotice", "print"] as const;

export type Sent =
  | { type: "told"; to: (typeof TOLD)[number]; what: unknown }
  | { type: "answer"; value: unknown }
  | { type: "item"; list: number; value: unknown }
  | { type: "end"; list: number }
  | { type: "error"; code: string; message: string; transient: boolean; words?: string[] };

const release = (of: string) => of.split(".", 2).join(".");

/** Inputs and answers may change with any release but a patch. */
export const isCompatible = (other: string) => release(other) === release(version);

const isList = (value: unknown): value is AsyncIterable<unknown> =>
  typeof value === "object" && value !== null && Symbol.asyncIterator in value;

/** `numberOf` gives each list a number above 0. */
export function lineOf(sent: Sent, numberOf: (list: AsyncIterable<unknown>) => number): string {
  const json = stringify(sent, { List: (value) => isList(value) && numberOf(value) });
  // UTF-8 has no way to write half a surrogate pair.
  return `${json.replace(/\p{Cs}/gu, escapeCharacter)}\n`;
}

export function readLine(line: string, listOf: (number: number) => AsyncIterable<unknown>): Sent {
  return parse(line, { List: listOf });
}
