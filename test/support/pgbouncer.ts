import { spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { freePort, unprivilegedUser } from "../../scripts/throwaway-cluster.js";
import { hasPostgres } from "./postgres.js";

const program = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
  .map((folder) => join(folder, "pgbouncer"))
  .find(existsSync);

export const hasPgBouncer = hasPostgres && program !== undefined;

/** For the title of a suite, so that the reason shows wherever it is skipped. */
export const PGBOUNCER = hasPgBouncer ? "PgBouncer" : "PgBouncer (skipped: install pgbouncer and Postgres)";

/** PgBouncer in front of the tests' Postgres, with its defaults but for `settings`. `through` rewrites a URL to use it. */
export async function startPgBouncer(settings) {
  const server = new URL(process.env.TEST_DATABASE_URL);
  const user = unprivilegedUser();
  const folder = mkdtempSync(join(user ? "/tmp" : tmpdir(), "rowtrail-pgbouncer-"));
  if (user) chownSync(folder, user.uid, user.gid);
  const port = await freePort();
  const all = { listen_addr: "127.0.0.1", listen_port: port, unix_socket_dir: "", auth_file: "users", ...settings };
  const lines = Object.entries(all).map(([name, value]) => `${name} = ${value}`);
  const databases = `* = host=${server.hostname} port=${server.port || 5432}`;
  writeFileSync(join(folder, "ini"), ["[databases]", databases, "[pgbouncer]", ...lines, ""].join("\n"));
  const login = [server.username, server.password].map((part) => `"${decodeURIComponent(part)}"`);
  writeFileSync(join(folder, "users"), `${login.join(" ")}\n`);
  const child = spawn(program, ["ini"], { ...user, cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  let log = "";
  await new Promise((resolve, reject) => {
    child.stderr.on("data", (text) => {
      log += text;
      if (String(text).includes("process up")) resolve(undefined);
    });
    exited.then(() => reject(new Error(`PgBouncer didn't start.\n${log}`)), reject);
  });
  return {
    through: (url) => Object.assign(new URL(url), { host: `127.0.0.1:${port}` }).href,
    async stop() {
      child.kill("SIGKILL");
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
