import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { codeOf } from "../../base/index.js";
import { storeError } from "./errors.js";
import { ATTACH_REQUEST, startupPacket } from "./protocol.js";
import { awaitState } from "./reports.js";

const OWNER = fileURLToPath(new URL("./owner.js", import.meta.url));
const MOST_CRASHES = 3;
/** An owner that is closing holds the lock without listening, but only for moments. */
const LOCK_PATIENCE_MS = 60_000;
const NOBODY_ANSWERS = ["ENOENT", "ECONNREFUSED", "ECONNRESET", "EAGAIN", "ENOTSOCK"];

/** Undefined when no owner listens. */
export async function openSocket(directory: string, path: string): Promise<Socket | undefined> {
  const socket = connect(path);
  try {
    await once(socket, "connect");
    // Every error is followed by "close", which is what we act on.
    return socket.on("error", () => {});
  } catch (error) {
    if (NOBODY_ANSWERS.includes(codeOf(error) ?? "")) return undefined;
    throw storeError(directory, `can't be reached (${codeOf(error)}). Run Rowtrail as the user who owns that folder`);
  }
}

/** A connection to a ready owner, started if need be. The owner lives for as long as one of these is open. */
export async function findOwner(directory: string, path: string, onProgress: (message: string) => void) {
  const greet = async () => {
    const socket = await openSocket(directory, path);
    if (!socket) return undefined;
    socket.write(startupPacket(ATTACH_REQUEST));
    try {
      return (await awaitState(socket, onProgress)) === "ready" ? socket : undefined;
    } catch (error) {
      await leave(socket);
      throw error;
    }
  };
  const deadline = Date.now() + LOCK_PATIENCE_MS;
  for (let crashes = 0, pause = 25; crashes < MOST_CRASHES; pause = Math.min(pause * 2, 1000)) {
    const running = await greet();
    if (running) return running;
    const owner = spawnOwner(directory);
    try {
      const state = await awaitState(owner.stdout, onProgress);
      const started = state && (await greet());
      if (started) return started;
      if (state !== "locked") crashes++;
      else if (Date.now() > deadline) {
        throw storeError(directory, "is in use by a process that doesn't answer, perhaps on another machine. Stop it");
      }
    } finally {
      owner.stdin.destroy();
      owner.stdout.destroy();
      owner.unref();
    }
    await sleep(pause);
  }
  throw storeError(directory, "keeps stopping as it starts. Check that there is free disk space and 1 GB of memory");
}

/** The owner hangs up at once if it has other clients, and otherwise when it has closed the store. */
export async function leave(socket: Socket): Promise<void> {
  if (socket.closed) return;
  await new Promise((resolve) => socket.ref().once("close", resolve).write("\n"));
}

function spawnOwner(directory: string) {
  // Detached, so that Ctrl-C in one client's terminal doesn't take the store from the others.
  const owner = spawn(process.execPath, [OWNER, directory], {
    detached: true,
    windowsHide: true,
    stdio: ["pipe", "pipe", "ignore"],
  });
  // A failed spawn closes stdout, and so counts as a crash.
  return owner.on("error", () => {});
}
