import { spawnSync } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";
import { join } from "node:path";
import { codeOf, messageOf } from "../../base/index.js";
import { storeError } from "./errors.js";

/** Flags that Node passes on without naming them: O_EXLOCK of macOS and the BSDs, and libuv's UV_FS_O_EXLOCK. */
const EXCLUSIVE = process.platform === "win32" ? 0x1000_0000 : 0x20 | constants.O_NONBLOCK;
const READ_WRITE = constants.O_RDWR | constants.O_CREAT;

/**
 * Takes the directory's lock and returns its file descriptor, or undefined if another process has it.
 *
 * The kernel holds the lock, and drops it when the descriptor closes, however the process ends. So no lock is ever
 * stale, no process id is trusted, and containers that share the folder exclude each other. The file must never be
 * deleted: a second one could then be locked beside the first.
 */
export function takeLock(directory: string): number | undefined {
  const path = join(directory, "lock");
  try {
    return process.platform === "linux" ? lockWithFlock(path) : openSync(path, READ_WRITE | EXCLUSIVE, 0o600);
  } catch (error) {
    if (codeOf(error) === "EAGAIN" || codeOf(error) === "EBUSY") return undefined;
    throw storeError(directory, `can't be locked (${messageOf(error)}). Keep it on a local disk, owned by this user`);
  }
}

/** Node has no flock(2). The lock belongs to the open file, so it stays with us after the program has exited. */
function lockWithFlock(path: string): number | undefined {
  const descriptor = openSync(path, READ_WRITE, 0o600);
  const flock = spawnSync("flock", ["-n", "3"], { stdio: ["ignore", "ignore", "pipe", descriptor], encoding: "utf8" });
  if (flock.status === 0) return descriptor;
  closeSync(descriptor);
  if (flock.error) throw new Error("the program flock can't be run; install util-linux");
  if (flock.stderr) throw new Error(flock.stderr.trim());
  return undefined;
}
