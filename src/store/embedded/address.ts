import { createHash } from "node:crypto";
import { lutimes, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** The name that Postgres clients look for in a socket folder. */
export const SOCKET = ".s.PGSQL.5432";
/** macOS's limit; Linux allows four bytes more. */
const LONGEST_SOCKET_PATH = 103;
const HOUR_MS = 3_600_000;

/** Where the owner listens. It works inside the directory, so a long path is no obstacle. */
export function listeningPath(directory: string): string {
  return process.platform === "win32" ? `${pipeFolder(directory)}/${SOCKET}` : SOCKET;
}

/** The folder in which a client finds the socket: the directory, or a private link to it if its path is too long. */
export function socketFolder(directory: string): { path: string; remove(): void } {
  if (process.platform === "win32") return { path: pipeFolder(directory), remove() {} };
  if (fits(directory)) return { path: directory, remove() {} };
  const parent = mkdtempSync(join(fits(join(tmpdir(), "rowtrail-XXXXXX/s")) ? tmpdir() : "/tmp", "rowtrail-"));
  const path = join(parent, "s");
  symlinkSync(directory, path);
  // Systems sweep away temporary files that look unused.
  const touching = setInterval(() => lutimes(path, new Date(), new Date(), () => {}), HOUR_MS).unref();
  const remove = () => {
    clearInterval(touching);
    process.off("exit", remove);
    rmSync(parent, { recursive: true, force: true });
  };
  process.on("exit", remove);
  return { path, remove };
}

function fits(folder: string): boolean {
  return Buffer.byteLength(join(folder, SOCKET)) <= LONGEST_SOCKET_PATH;
}

function pipeFolder(directory: string): string {
  return `//./pipe/rowtrail-${createHash("sha256").update(realpathSync.native(directory)).digest("hex")}`;
}
