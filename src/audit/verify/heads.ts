import { existsSync, statSync } from "node:fs";
import * as z from "zod";
import { codeOf, quote, RowtrailError } from "../../base/index.js";
import { readConfigText } from "../../config/index.js";

/** An event's hash that was kept outside the store. */
export interface Head {
  /** The pipeline that must have it, by its present or a former name. Without one, any may. */
  pipeline: string | undefined;
  hash: string;
  /** It comes from a file, which may have those of pipelines that aren't verified now. */
  saved?: boolean;
}

/** Reads `HASH` or `PIPELINE=HASH`. */
export function parseHead(text: string): Head {
  const [, pipeline, hash] = /^(?:(.+)=)?([0-9a-f]{64})$/is.exec(text) ?? [];
  if (hash) return { pipeline, hash: hash.toLowerCase() };
  const advice =
    "Give the 64 hex digits that an earlier verify printed, alone or as PIPELINE=HASH, or the file that verify --json wrote.";
  throw new RowtrailError("BAD_USAGE", `${quote(text)} isn't a head. ${advice}`);
}

export function isFor({ pipeline }: Head, names: readonly string[]): boolean {
  return pipeline === undefined || names.includes(pipeline);
}

/** The heads that a pipeline with these names and hashes doesn't account for. */
export function unaccounted(heads: readonly Head[], names: readonly string[], hashes: ReadonlySet<string>): Head[] {
  return heads.filter((head) => !hashes.has(head.hash) || !isFor(head, names));
}

const savedHeads = z.object({ pipelines: z.array(z.object({ pipeline: z.string(), head: z.string().nullable() })) });

/** Reads a head, or the heads in a file that `verify --json` wrote. */
export async function readHeads(given: string): Promise<Head[]> {
  if (!existsSync(given)) return [parseHead(given)];
  let heads: Head[] = [];
  let cause = "";
  try {
    const { pipelines } = savedHeads.parse(JSON.parse(await readConfigText(given)));
    heads = pipelines.flatMap(({ pipeline, head }) => (head ? { ...parseHead(head), pipeline, saved: true } : []));
  } catch (error) {
    if (codeOf(error) === "BAD_CONFIG" && !statSync(given).isDirectory()) throw error;
    if (error instanceof SyntaxError) cause = ": it isn't valid JSON";
  }
  if (heads.length > 0) return heads;
  throw new RowtrailError(
    "BAD_USAGE",
    `The file ${quote(given)} has no heads${cause}. Give one just as "rowtrail verify --json" wrote it.`,
  );
}
