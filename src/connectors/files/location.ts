import { readlink, realpath, stat } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import * as z from "zod";
import { codeOf, messageOf, RowtrailError } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";

export const pathSetting = z
  .string()
  .min(1)
  .describe("The file, relative to the configuration file. For a source, it may be a pattern such as `orders-*.csv`");

export interface FileLocation {
  path: string;
  /** The path as the configuration spells it. */
  place: string;
}

export function locate(endpoint: Endpoint, path: string): FileLocation {
  return { path: resolve(endpoint.directory, path), place: path };
}

/** A file inside the configuration's folder is named from there, so that it stays the same file when that is moved. */
export function lastingPath({ directory }: Endpoint, { path }: FileLocation): string {
  const inside = relative(directory, path);
  const parts = inside.split(sep);
  return parts[0] === ".." || isAbsolute(inside) ? path : parts.join("/");
}

export function unlessMissing(error: unknown): undefined {
  if (codeOf(error) !== "ENOENT") throw error;
}

/** Where a path leads, also by links to a file or a folder that isn't there yet. */
export async function targetOf(path: string): Promise<string> {
  const real = await realpath(path).catch(unlessMissing);
  if (real !== undefined || path === dirname(path)) return real ?? path;
  const folder = await targetOf(dirname(path));
  const link = await readlink(path).catch(() => undefined);
  return link === undefined ? join(folder, basename(path)) : targetOf(resolve(folder, link));
}

/** The same for every path to one file, whether or not the file exists. */
export async function fileIdentity({ path }: FileLocation): Promise<string> {
  const found = await stat(path, { bigint: true }).catch(() => undefined);
  // Some file systems number no files. A path that can't be followed fails with a better message when it is used.
  return found?.ino ? `${found.dev}:${found.ino}` : targetOf(path).catch(() => path);
}

export const NOT_A_FILE = "it isn't a regular file. Check connection.path.";

const ADVICE: Record<string, string> = {
  ENOENT: "there is no such file or folder. Check connection.path, which is relative to the configuration file.",
  ENOTDIR: "a part of the path isn't a folder. Check connection.path.",
  EISDIR: NOT_A_FILE,
  EACCES: "permission was denied. Give this user access to the file and its folder.",
  EROFS: "the file system is read-only. Choose another folder.",
  EMFILE: "too many files are open. Raise the limit (ulimit -n), or read fewer parts.",
  ENOSPC: "the disk is full. Free some space.",
  EBUSY: "another program has locked it. Close it there.",
};

export function fileError({ path, place }: FileLocation, error: unknown): unknown {
  if (!(error instanceof Error && "syscall" in error)) return error;
  const code = codeOf(error) ?? "";
  const where = path === place ? place : `${place} (${path})`;
  return new RowtrailError(
    code === "ENOENT" ? "FILE_NOT_FOUND" : "FILE_UNAVAILABLE",
    `${where}: ${ADVICE[code] ?? messageOf(error)}`,
    { transient: ["EBUSY", "EIO", "EMFILE", "ESTALE"].includes(code), cause: error },
  );
}
