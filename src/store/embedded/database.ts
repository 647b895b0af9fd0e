import { once } from "node:events";
import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Worker } from "node:worker_threads";
import type { PGlite } from "@electric-sql/pglite";
import { messageOf, quote } from "../../base/index.js";
import { syncData, syncFolder } from "./disk.js";
import { storeError } from "./errors.js";

/** The Postgres inside the pinned PGlite. No other major version can read its files. */
const POSTGRES_MAJOR = "19";
const SETTINGS = ["timezone=UTC", "max_wal_size=128MB", "min_wal_size=32MB"];
/** Optimising all of Postgres doubles the time of a first start, and bulk statements were no faster for it. */
const BASELINE_COMPILER_ONLY = ["--wasm-lazy-compilation", "--no-wasm-dynamic-tiering", "--no-wasm-tier-up"];

/** Only the holder of the directory's lock may call this. */
export async function openDatabase(directory: string, onProgress: (message: string) => void): Promise<PGlite> {
  for (const flag of BASELINE_COMPILER_ONLY) setFlagsFromString(flag);
  const dataDir = join(directory, "data");
  if (!existsSync(dataDir)) {
    onProgress(`Creating the embedded store in ${directory}. This takes a few seconds, once.`);
    await createData(dataDir);
  }
  const major = readFileSync(join(dataDir, "PG_VERSION"), "utf8").trim();
  if (!/^\d/.test(major)) throw new Error("its file PG_VERSION is damaged");
  if (major !== POSTGRES_MAJOR) {
    throw storeError(
      directory,
      `was written by Postgres ${quote(major)}, and this Rowtrail embeds Postgres ${POSTGRES_MAJOR}. ` +
        "Open it with the Rowtrail that wrote it, move the folder away to start an empty store",
    );
  }
  // We hold the lock, so this is a dead owner's. Postgres won't start over one that a power cut has left empty.
  rmSync(join(dataDir, "postmaster.pid"), { force: true });
  await syncData(dataDir);
  for (const folder of [directory, dirname(directory)]) syncFolder(folder);
  const { PGlite } = await import("@electric-sql/pglite");
  const { DURABLE_SETTINGS, DurableFiles } = await import("./durable-files.js");
  let complaint: string | undefined;
  return PGlite.create({
    fs: new DurableFiles(dataDir),
    startParams: [
      ...PGlite.defaultStartParams,
      ...[...SETTINGS, ...DURABLE_SETTINGS].flatMap((setting) => ["-c", setting]),
    ],
    onStderr(line) {
      complaint ??= /(?:FATAL|PANIC):\s+(.*)/.exec(line)?.[1];
      return false;
    },
  }).catch((error) => {
    throw new Error(complaint ?? messageOf(error));
  });
}

/** The data gets its name only when it is complete and on disk, so an interrupted first start simply starts again. */
async function createData(dataDir: string): Promise<void> {
  const unfinished = `${dataDir}.unfinished`;
  rmSync(unfinished, { recursive: true, force: true });
  await once(new Worker(new URL("./initdb.js", import.meta.url), { workerData: unfinished }), "message");
  await syncData(unfinished);
  renameSync(unfinished, dataDir);
}
