// A lease names its holder so that a process on the same machine sees its death at once.
// A host name and a process id can't tell: containers and clones share both, and a dead process may keep its id.
import { randomUUID } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { codeOf } from "../base/index.js";

/** Only Linux has /proc. */
function fromProc(read: () => string): string {
  try {
    return read();
  } catch {
    return "";
  }
}

const BOOT = fromProc(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim());
const MACHINE = `${hostname()} ${BOOT} ${fromProc(() => readlinkSync("/proc/self/ns/pid"))} `;

/** The start time tells a process from a later one with its id, as in a restarted container. */
function inspect(pid: number): { zombie: boolean; started: string } {
  const stat = fromProc(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return { zombie: fields[0] === "Z", started: fields[19] ?? "" };
}

/** A name for one holding of a lease by this process. */
export function newHolder(): string {
  return `${MACHINE}${process.pid} ${inspect(process.pid).started} ${randomUUID()}`;
}

/** Undefined for a holder on another machine, or in another container. */
export function isAlive(holder: string): boolean | undefined {
  if (!holder.startsWith(MACHINE)) return undefined;
  const [pid, started] = holder.slice(MACHINE.length).split(" ");
  try {
    process.kill(Number(pid), 0);
  } catch (error) {
    if (codeOf(error) === "ESRCH") return false;
  }
  const now = inspect(Number(pid));
  return !now.zombie && (now.started === "" || now.started === started);
}
