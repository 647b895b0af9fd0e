// The file of heads, which is the one that `rowtrail verify --json` writes and `--head` reads.
import { isObject, type Json } from "../client/json.ts";
import type { Verified } from "../client/operations.generated.ts";
import { saveBlob } from "../ui/save.ts";

/** By pipeline. */
export type Heads = ReadonlyMap<string, string>;

const LARGEST_FILE = 10_000_000;

export async function readHeads(file: File): Promise<Heads> {
  const text = file.size > LARGEST_FILE ? "" : await file.text();
  const saved: Json = await new Response(text).json().catch(() => null);
  const entries = isObject(saved) && Array.isArray(saved.pipelines) ? saved.pipelines.filter(isObject) : [];
  const heads = entries.flatMap(({ pipeline, head }): [string, string][] =>
    typeof pipeline === "string" && typeof head === "string" ? [[pipeline, head]] : [],
  );
  if (heads.length > 0) return new Map(heads);
  throw new Error(
    `${file.name} has no heads. Choose a file that this page saved, or that "rowtrail verify --json" wrote.`,
  );
}

export function saveHeads(verified: readonly Verified[]): void {
  const pipelines = verified.map(({ pipeline, head }) => ({ pipeline: pipeline.name, head }));
  const blob = new Blob([`${JSON.stringify({ pipelines }, null, 2)}\n`], { type: "application/json" });
  saveBlob(blob, `heads-${new Date().toISOString().slice(0, 10)}.json`);
}
