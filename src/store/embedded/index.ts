import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { Options } from "postgres";
import { codeOf } from "../../base/index.js";
import type { DriverSocket } from "../../connectors/index.js";
import { SOCKET, socketFolder } from "./address.js";
import { attach } from "./attachment.js";
import { storeError } from "./errors.js";

export type EmbeddedStore = {
  /** For postgres.js. */
  options: Options<Record<string, never>>;
  /** Call after closing the pools. For the last client, it resolves once the directory is no longer in use. */
  release(): Promise<void>;
};

/** Becomes a client of the process that owns the store in `directory`, starting that owner if there is none. */
export async function connectEmbedded(
  directory: string,
  onProgress: (message: string) => void,
): Promise<EmbeddedStore> {
  const home = resolve(directory);
  await createDirectory(home);
  const folder = socketFolder(home);
  const path = `${folder.path}/${SOCKET}`;
  const attachment = await attach(home, path, onProgress).catch((error) => {
    folder.remove();
    throw error;
  });
  return {
    options: {
      path,
      socket: attachment.connect as () => Promise<DriverSocket>,
      database: "postgres",
      username: "postgres",
      ssl: false,
      // All connections share one session, where statement names would collide.
      prepare: false,
      fetch_types: false,
      // The owner greets nobody while a statement runs.
      connect_timeout: 600,
    },
    async release() {
      await attachment.release();
      folder.remove();
    },
  };
}

async function createDirectory(directory: string): Promise<void> {
  try {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    const ignore = join(directory, ".gitignore");
    // A power cut can leave it empty, or full of zeros.
    if (!/[^\0]/.test(await readFile(ignore, "utf8").catch(() => ""))) await writeFile(ignore, "*\n");
  } catch (error) {
    throw storeError(directory, `can't be written (${codeOf(error)}). Make it a folder that this user may write to`);
  }
}
