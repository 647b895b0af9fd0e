// Files count as untouched by their content alone: a time of modification can be kept, or set.

import { createHash, subtle } from "node:crypto";
import * as z from "zod";
import type { Endpoint } from "../../config/index.js";
import { isJsonObject, type Json, stringifyJson } from "../../rows/index.js";
import type { Cursor, Since, Tracking } from "../tracking.js";
import type { Input } from "./input.js";

export const fileSourceSettings = z.strictObject({
  read: z.enum(["full"]).optional().describe("Parse the file each time. Default: only when its content has changed"),
});

/** Blocks are hashed on other threads, so that a file can be parsed meanwhile. */
async function contentOf(inputs: readonly Input[]): Promise<string> {
  const all = createHash("sha256");
  for (const input of inputs) {
    for await (const block of input.blocks()) all.update(new Uint8Array(await subtle.digest("SHA-256", block)));
  }
  return all.digest("base64url");
}

export async function trackFiles(
  { type, connection, config }: Endpoint,
  inputs: readonly Input[],
  since: Since | undefined,
): Promise<Tracking | undefined> {
  if (!since) return undefined;
  if (isJsonObject(config) && config.read === "full") return { reason: "sourceConfig.read is full" };
  const digest = (value: unknown) =>
    createHash("sha256")
      .update(stringifyJson(value as Json))
      .digest("base64url");
  const settings = digest([type, connection, config ?? {}]);
  // A name may give values, as the folders of a partitioned table do.
  const files = digest(inputs.map(({ place, size }) => [place, size]));
  const reading = contentOf(inputs).then((content): Cursor => ({ method: "content", settings, files, content }));
  // It is awaited only if the read comes to its end.
  reading.catch(() => {});
  const cursor = () => reading;
  const last = since.cursor;
  if (!last) return { cursor };
  if (last.settings !== settings) return { cursor, reason: "the source's settings have changed" };
  if (last.files === files && last.content === (await reading).content) return { cursor, untouched: true };
  return { cursor, reason: inputs.length > 1 ? "the files have changed" : "the file has changed" };
}
