import { decodeManifest, encodeManifest } from "./manifests.js";

// An event lists what it blanked, so that `verify` can name a value that was blanked without one.

/** How many row versions were blanked, and which: their ids as a manifest in base64, unless there are none. */
export interface BlankedVersions {
  versions: number;
  versionIds?: string;
}

export function packIds(ids: readonly number[]): string | undefined {
  return ids.length === 0 ? undefined : encodeManifest(Float64Array.from(ids).sort()).toString("base64");
}

export function unpackIds(packed: string | undefined): number[] {
  return decodeManifest(Buffer.from(packed ?? "", "base64"));
}

export function blankedVersions(ids: readonly number[]): BlankedVersions {
  return { versions: ids.length, versionIds: packIds(ids) };
}
