// Test files share a process, since loading and warming up the program takes longer than many of them run.
// This runs before each, and gives it the state that a new process would have.
import { vi } from "vitest";
import { forgetSecrets } from "../../src/base/index.js";
import { TIMING } from "../../src/connectors/index.js";

globalThis.beforeFirstFile ??= { env: { ...process.env }, timing: { ...TIMING } };
const { env, timing } = globalThis.beforeFirstFile;

vi.useRealTimers();
vi.unstubAllEnvs();
vi.unstubAllGlobals();
for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
Object.assign(process.env, env);
Object.assign(TIMING, timing);
forgetSecrets();
// Only the tests' own helpers: Node loads the compiled source and the libraries.
vi.resetModules();
