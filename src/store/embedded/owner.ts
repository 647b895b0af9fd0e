// The one process that opens the store. Its argument is the directory; it lives for as long as it has clients.
import { once } from "node:events";
import { closeSync, ftruncateSync, rmSync, writeSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { codeOf, messageOf, RowtrailError } from "../../base/index.js";
import { listeningPath, SOCKET } from "./address.js";
import { type Bridge, createBridge } from "./bridge.js";
import { openDatabase } from "./database.js";
import { storeError } from "./errors.js";
import { takeLock } from "./lock.js";
import { ATTACH_REQUEST, readStartup } from "./protocol.js";
import { type Report, sendReport } from "./reports.js";

const directory = process.argv[2] ?? "";
const clients = new Set<Socket>();
let latest: Report | undefined;

process.title = "rowtrail-store";
process.stdout.on("error", () => {});
try {
  process.umask(0o077);
  process.chdir(directory);
  const lock = takeLock(directory);
  if (lock === undefined) sendReport(process.stdout, { state: "locked" });
  else await own(lock);
} catch (error) {
  sendReport(process.stdout, failure(error));
}

async function own(lock: number): Promise<void> {
  // Only for people who wonder which process this is.
  ftruncateSync(lock);
  writeSync(lock, `${process.pid}\n`);
  const server = await listen();
  sendReport(process.stdout, { state: "listening" });
  const opening = open();
  let closing = false;

  async function close(): Promise<void> {
    if (closing) return;
    closing = true;
    server.close();
    await (await opening)?.close();
    closeSync(lock);
    // Exiting hangs up on the last client, which is waiting for that.
    process.exit(0);
  }

  function dismiss(client: Socket): void {
    clients.delete(client);
    if (clients.size === 0) void close();
    else if (!closing) client.destroy();
  }

  server.on("connection", async (socket) => {
    socket.on("error", () => {});
    const startup = await readStartup(socket);
    if (!startup || closing) return socket.destroy();
    if (startup.code !== ATTACH_REQUEST) {
      const bridge = await opening;
      return bridge ? bridge.accept(socket, startup) : socket.destroy();
    }
    clients.add(socket);
    if (latest) sendReport(socket, latest);
    const goodbye = () => dismiss(socket);
    socket.once("data", goodbye).once("close", goodbye).resume();
  });
  // The process that started us closes our input once it is a client, or by dying before that.
  process.stdin.resume().once("close", () => {
    if (clients.size === 0) void close();
  });
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, close);
}

async function listen() {
  try {
    // We hold the lock, so any socket here was left by a dead owner.
    rmSync(SOCKET, { force: true });
    const server = createServer().listen(listeningPath(directory));
    await once(server, "listening");
    return server;
  } catch (error) {
    throw storeError(directory, `can't hold a socket (${codeOf(error)}). Move the project to a local disk`);
  }
}

async function open(): Promise<Bridge | undefined> {
  try {
    const database = await openDatabase(directory, (message) => announce({ state: "starting", message }));
    const bridge = await createBridge(database);
    announce({ state: "ready" });
    return bridge;
  } catch (error) {
    announce(failure(error));
    return undefined;
  }
}

function announce(report: Report): void {
  latest = report;
  for (const client of clients) sendReport(client, report);
}

function failure(error: unknown): Report {
  const advice =
    "Check the folder's permissions and free space, restore it from a copy, move it away to start an empty store";
  const { code, message } =
    error instanceof RowtrailError ? error : storeError(directory, `can't be opened (${messageOf(error)}). ${advice}`);
  return { state: "failed", code, message };
}
