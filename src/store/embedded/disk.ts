// Syncs what Postgres takes to be on disk already.
import { closeSync, fsyncSync, openSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { open, readdir } from "node:fs/promises";
import { join } from "node:path";
import { codeOf } from "../../base/index.js";

/** The disk takes concurrent syncs together. */
const SYNCS_AT_ONCE = 16;
/** Windows, some shared folders and a folder that we may not list can't be synced. Postgres goes on there too. */
const UNSYNCABLE_FOLDER = ["EACCES", "EBADF", "EINVAL", "EISDIR", "EPERM"];
const SYNCED = "rowtrail.synced";

/** Saves the names in a folder. */
export function syncFolder(path: string): void {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    fsyncSync(descriptor);
  } catch (error) {
    if (!UNSYNCABLE_FOLDER.includes(codeOf(error) ?? "")) throw error;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

async function syncFile(path: string): Promise<void> {
  const file = await open(path, "r+");
  await file.sync().finally(() => file.close());
}

/**
 * Postgres takes a cleanly closed data folder to be on disk. It may not be if it is new, or a copy, or was last opened
 * by Rowtrail 1.0.0. So every file is synced, unless it is just as `markSynced` left it.
 */
export async function syncData(dataDir: string): Promise<void> {
  if (isMarked(dataDir)) return;
  const entries = await readdir(dataDir, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).values();
  const syncSome = async () => {
    for (const file of files) await syncFile(join(file.parentPath, file.name));
  };
  await Promise.all(Array.from({ length: SYNCS_AT_ONCE }, syncSome));
  for (const entry of entries) if (entry.isDirectory()) syncFolder(join(entry.parentPath, entry.name));
  syncFolder(dataDir);
  markSynced(dataDir);
}

/** The mark only saves time, so it needn't reach the disk, or fit on it. */
export function markSynced(dataDir: string): void {
  try {
    writeFileSync(join(dataDir, SYNCED), versionOf(dataDir));
  } catch {}
}

function isMarked(dataDir: string): boolean {
  try {
    return readFileSync(join(dataDir, SYNCED), "utf8") === versionOf(dataDir);
  } catch {
    return false;
  }
}

/** Postgres writes this file whenever it starts, and no copy can keep its time of change. */
function versionOf(dataDir: string): string {
  const { ino, ctimeNs } = statSync(join(dataDir, "global/pg_control"), { bigint: true });
  return `${ino} ${ctimeNs}\n`;
}
