import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { SOCKET, socketFolder } from "./address.js";
import { openSocket } from "./find-owner.js";

/** Whether some process has the embedded store of a project's folder open. It starts none. */
export async function isEmbeddedOpen(project: string): Promise<boolean> {
  const home = resolve(project, ".rowtrail");
  if (!existsSync(home)) return false;
  const folder = socketFolder(home);
  try {
    const socket = await openSocket(home, `${folder.path}/${SOCKET}`);
    socket?.destroy();
    return socket !== undefined;
  } finally {
    folder.remove();
  }
}
