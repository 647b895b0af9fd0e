import { randomBytes } from "node:crypto";
import { type FileHandle, open, realpath, rename, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { codeOf, messageOf, quote, RowtrailError, within } from "../../base/index.js";
import { badBackup, startsLikeBackup } from "./frames.js";

const FILE_FAULTS: Record<string, string> = {
  ENOENT: "There is no such file or folder. Check the path.",
  ENOTDIR: "There is no such folder. Check the path.",
  EISDIR: "It is a folder. Give a file's name.",
  EACCES: "Permission is denied. Choose another place, or change its permissions.",
  EPERM: "Permission is denied. Choose another place, or change its permissions.",
  EROFS: "The file system is read-only. Choose another place.",
  ENOSPC: "The disk is full. Free some space, or choose another place.",
};

/** Names the file in what is the file's fault, and leaves the store's errors alone. */
export function backupError(path: string, error: unknown): unknown {
  const code = codeOf(error) ?? "";
  const place = `The backup ${quote(path)}`;
  if (code === "BAD_BACKUP") return within(place, error);
  const fault = FILE_FAULTS[code] ?? (code === "EIO" || code === "EDQUOT" ? messageOf(error) : undefined);
  return fault ? new RowtrailError("BAD_BACKUP", `${place}: ${fault}`, { cause: error }) : error;
}

/** Where to write: a link is followed, and nothing but an earlier backup or an empty file is replaced. */
async function replaceable(path: string): Promise<string> {
  const existing = await stat(path).catch(() => undefined);
  if (!existing) return path;
  if (!existing.isFile()) throw badBackup("It isn't a regular file. Give a file's name.");
  const file = await open(path);
  const isBackup = await startsLikeBackup(file).finally(() => file.close());
  if (existing.size > 0 && !isBackup) throw badBackup("The file exists, and isn't a backup. Choose another name.");
  return realpath(path);
}

/** The file appears whole or not at all, and only its owner can read it. */
export async function writeWhole<T>(path: string, write: (file: FileHandle) => Promise<T>): Promise<T> {
  const target = await replaceable(path);
  const draft = `${target}.${randomBytes(4).toString("hex")}.partial`;
  const file = await open(draft, "wx", 0o600);
  try {
    const result = await write(file);
    await file.sync();
    await file.close();
    await rename(draft, target);
    // Windows and some network file systems can't sync a folder.
    const folder = await open(dirname(target)).catch(() => undefined);
    await folder?.sync().catch(() => {});
    await folder?.close();
    return result;
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
}
