import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export const PATIENT = { timeout: 30_000, interval: 20 };

/** A folder for one test. Clean-ups run last first, so it goes after the test's clients have. */
export function temporaryProject() {
  const project = mkdtempSync(join(tmpdir(), "rowtrail-test-"));
  onTestFinished(() => rmSync(project, { recursive: true, force: true, maxRetries: 10 }));
  return project;
}

export function ownerOf(project) {
  return Number(readFileSync(join(project, ".rowtrail/lock"), "utf8"));
}

/** Another process with the project's store open. */
export async function startClient(project) {
  const child = fork(join(import.meta.dirname, "embedded-client.js"), { execArgv: [] });
  const exited = once(child, "exit");
  async function ask(action, argument) {
    child.send([action, argument]);
    const [answer] = await Promise.race([once(child, "message"), exited.then(() => [{ error: "the client died" }])]);
    if (answer.error) throw new Error(answer.error);
    return answer.result;
  }
  async function kill() {
    child.kill("SIGKILL");
    await exited;
  }
  onTestFinished(async () => {
    if (!child.killed) await ask("close").finally(kill);
  });
  return { ask, kill, progress: await ask("open", project) };
}
