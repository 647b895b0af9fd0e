import { randomUUID } from "node:crypto";
import { type FileHandle, open, readdir, rm, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

// A writer makes its draft, removes every other draft, and only then reads the file. Whoever had a draft before
// has by then either renamed it or lost it, and can't rename what it has lost. So no write undoes another, however
// long a process is paused, and a crash leaves nothing that blocks.

export interface Draft {
  path: string;
  handle: FileHandle;
}

/** A draft that was written this recently is waited for. That only saves work: removing one is always safe. */
const ACTIVE_MS = 3_000;

const prefixFor = (target: string) => `.${basename(target).slice(0, 60)}.rowtrail-`;

async function draftsOf(target: string): Promise<string[]> {
  const names = await readdir(dirname(target));
  return names.filter((name) => name.startsWith(prefixFor(target))).map((name) => join(dirname(target), name));
}

async function isActive(path: string): Promise<boolean> {
  const found = await stat(path).catch(() => undefined);
  return found !== undefined && Math.abs(Date.now() - found.mtimeMs) < ACTIVE_MS;
}

/** Makes the one draft that may replace `target`. */
export async function claimDraft(target: string, mode: number, signal: AbortSignal): Promise<Draft> {
  while ((await Promise.all((await draftsOf(target)).map(isActive))).includes(true)) {
    signal.throwIfAborted();
    await sleep(10 + Math.random() * 40);
  }
  const path = join(dirname(target), prefixFor(target) + randomUUID());
  const handle = await open(path, "ax", mode);
  try {
    for (const other of await draftsOf(target)) if (other !== path) await rm(other, { force: true });
  } catch (error) {
    await discard({ path, handle });
    throw error;
  }
  return { path, handle };
}

/** A format may read for long before it writes. Two such writers would keep removing each other's drafts. */
export async function keepingActive<T>({ handle }: Draft, work: Promise<T>): Promise<T> {
  const timer = setInterval(() => handle.utimes(new Date(), new Date()).catch(() => {}), ACTIVE_MS / 3);
  return work.finally(() => clearInterval(timer));
}

export async function discard({ path, handle }: Draft): Promise<void> {
  await handle.close().catch(() => {});
  await rm(path, { force: true }).catch(() => {});
}
