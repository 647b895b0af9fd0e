import { createHash } from "node:crypto";
import type { Inspection, Witness } from "../types.js";
import type { Input } from "./input.js";

/** A file's witness is its size and hash. Its times prove nothing: a copy that is put back can keep them. */
export function witnessMaker(): { add(bytes: Buffer): void; witness(): Witness } {
  const hash = createHash("sha256");
  let size = 0;
  return {
    add(bytes) {
      hash.update(bytes);
      size += bytes.length;
    },
    witness: () => ({ size, sha256: hash.copy().digest("hex") }),
  };
}

function differenceFrom(earlier: Witness | null, now: Witness): string | undefined {
  if (earlier?.sha256 === now.sha256) return undefined;
  if (typeof earlier?.size !== "number") return "there is no record of what the file held";
  return earlier.size === now.size
    ? "the file's content has changed"
    : `the file has ${now.size} bytes, and had ${earlier.size}`;
}

/** `digestOf` is for a file that others write too, such as a workbook. It sums up the table that is ours. */
export async function inspectFile(
  input: Input,
  earlier: Witness | null,
  digestOf?: (input: Input) => Promise<string>,
): Promise<Inspection> {
  const maker = witnessMaker();
  for await (const block of input.blocks()) maker.add(block);
  const witness = maker.witness();
  const difference = differenceFrom(earlier, witness);
  if (!digestOf) return { witness, difference };
  const table = (!difference && earlier?.table) || (await digestOf(input));
  const changed = earlier?.table ? "its rows have changed" : difference;
  return { witness: { ...witness, table }, difference: table === earlier?.table ? undefined : changed };
}
