import { quote, RowtrailError } from "../../base/index.js";

/** An event's hash that was kept outside the store. */
export interface Head {
  /** The pipeline that must have it, by its present or a former name. Without one, any may. */
  pipeline: string | undefined;
  hash: string;
}

/** Reads `HASH` or `PIPELINE=HASH`. */
export function parseHead(text: string): Head {
  const [, pipeline, hash] = /^(?:(.+)=)?([0-9a-f]{64})$/is.exec(text) ?? [];
  if (hash) return { pipeline, hash: hash.toLowerCase() };
  const advice = "Give the 64 hex digits that an earlier verify printed, alone or as PIPELINE=HASH.";
  throw new RowtrailError("BAD_USAGE", `${quote(text)} isn't a head. ${advice}`);
}

/** The heads that a pipeline with these names and hashes doesn't account for. */
export function unaccounted(heads: readonly Head[], names: readonly string[], hashes: ReadonlySet<string>): Head[] {
  return heads.filter(
    ({ pipeline, hash }) => !hashes.has(hash) || (pipeline !== undefined && !names.includes(pipeline)),
  );
}
