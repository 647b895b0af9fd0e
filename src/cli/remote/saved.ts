// What `rowtrail login` keeps: a file for each server, which only its user can read.
import { hash, randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { codeOf, messageOf, RowtrailError, rememberSecret } from "../../base/index.js";

/** Longer than any renewal takes, so an older lock's process has died. */
const STALE_LOCK_MS = 40_000;

const savedSchema = z.object({
  server: z.string(),
  token: z.string(),
  /** For a sign-in through a provider. The refresh token goes only to the one that gave it. */
  signOn: z
    .object({
      issuer: z.string(),
      clientId: z.string(),
      parameters: z.record(z.string(), z.string()),
      refreshToken: z.string().optional(),
      /** From when the token is worth renewing, in milliseconds since 1970. */
      renewAt: z.number().optional(),
    })
    .optional(),
});

export type Saved = z.output<typeof savedSchema>;

export function fileOf(server: string): string {
  const { XDG_CONFIG_HOME: xdg = "", APPDATA } = process.env;
  const home = isAbsolute(xdg) ? xdg : (process.platform === "win32" && APPDATA) || join(homedir(), ".config");
  const name = `${new URL(server).host.replace(/[^\w.-]/g, "_")}-${hash("sha256", server).slice(0, 12)}.json`;
  return join(home, "rowtrail", "credentials", name);
}

function unusable(file: string, error: unknown): RowtrailError {
  const advice = "Set XDG_CONFIG_HOME to a folder of your own, or put a token in ROWTRAIL_TOKEN.";
  return new RowtrailError("BAD_CREDENTIALS", `Can't use ${file} (${codeOf(error) ?? messageOf(error)}). ${advice}`);
}

export async function readSaved(server: string): Promise<Saved | undefined> {
  const file = fileOf(server);
  const text = await readFile(file, "utf8").catch((error) => {
    if (!["ENOENT", "ENOTDIR"].includes(codeOf(error) ?? "")) throw unusable(file, error);
  });
  if (text === undefined) return undefined;
  try {
    const saved = savedSchema.parse(JSON.parse(text));
    for (const secret of [saved.token, saved.signOn?.refreshToken]) rememberSecret(secret);
    return saved.server === server ? saved : undefined;
  } catch {
    throw new RowtrailError("BAD_CREDENTIALS", `${file} is damaged. Run: rowtrail login --server ${server}`);
  }
}

export async function save(saved: Saved): Promise<void> {
  const file = fileOf(saved.server);
  const draft = `${file}.${randomUUID()}`;
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(draft, `${JSON.stringify(saved, null, 2)}\n`, { mode: 0o600, flag: "wx", flush: true });
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw unusable(file, error);
  }
}

export const forget = (server: string) => rm(fileOf(server), { force: true });

/** One command at a time: a provider may take a refresh token that is used twice for a stolen one. */
export async function whileLocked<T>(server: string, work: () => Promise<T>): Promise<T> {
  const lock = `${fileOf(server)}.lock`;
  const unlock = () => rm(lock, { force: true });
  for (;;) {
    try {
      await writeFile(lock, "", { flag: "wx", mode: 0o600 });
      return work().finally(unlock);
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw unusable(lock, error);
      const held = await stat(lock).catch(() => undefined);
      await (held && Math.abs(Date.now() - held.mtimeMs) > STALE_LOCK_MS ? unlock() : sleep(50));
    }
  }
}
