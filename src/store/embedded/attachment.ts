import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { storeError } from "./errors.js";
import { findOwner, leave, openSocket } from "./find-owner.js";

const RETRY_MS = 5000;

/** Keeps an owner alive until `release`, and replaces one that dies. */
export async function attach(directory: string, path: string, onProgress: (message: string) => void) {
  let released: Promise<void> | undefined;
  let owner = watchOwner();
  await owner;

  async function watchOwner(): Promise<Socket> {
    const socket = await findOwner(directory, path, onProgress);
    // A process that never releases must still be able to exit.
    return socket.unref().once("close", replaceOwner);
  }

  function replaceOwner(): void {
    if (released) return;
    owner = watchOwner();
    owner.catch(() => setTimeout(replaceOwner, RETRY_MS).unref());
  }

  return {
    /** A socket for one Postgres connection. It waits while the owner is being replaced. */
    async connect(): Promise<Socket> {
      while (!released) {
        await owner;
        const socket = await openSocket(directory, path);
        if (socket) return socket;
        await sleep(20);
      }
      throw storeError(directory, "was used after it was closed. Run the command again");
    },
    release(): Promise<void> {
      released ??= owner.then(leave, () => {});
      return released;
    },
  };
}
