// What the npm scripts share. They run before anything is installed, so they use nothing but Node.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

export const root = dirname(dirname(fileURLToPath(import.meta.url)));
/** Written last, so a build that failed or was interrupted has none. */
export const BUILD_STAMP = join(root, "dist/.built");

export const readJson = (...path) => JSON.parse(readFileSync(join(root, ...path), "utf8"));

/** The script behind an installed package's command. Running it with Node works on every system. */
export function program(packageName, command = packageName) {
  const { bin } = readJson("node_modules", packageName, "package.json");
  return join(root, "node_modules", packageName, typeof bin === "string" ? bin : bin[command]);
}

/** Runs a step of preparation, and exits if it fails. Its output goes to standard error: it is no result. */
export function step(command, args, options = {}) {
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: ["ignore", 2, 2], ...options });
  if (error) console.error(`Can't run ${command}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

export const scriptBuild = join(root, ".build", `script-${process.pid}`);

/** Compiles src/ for as long as this process lives, and gives a function that imports a module, such as "store/index". */
export function compileSource() {
  process.on("exit", () => rmSync(scriptBuild, { recursive: true, force: true }));
  step(process.execPath, [program("typescript", "tsc"), "--outDir", scriptBuild, "--noCheck"]);
  return (name) => import(pathToFileURL(join(scriptBuild, `${name}.js`)).href);
}

/** Installs the locked dependencies if any is missing or has another version. */
export function installIfMissing() {
  if (isInstalled()) return;
  console.error("Installing the locked dependencies...");
  // No install scripts: no dependency needs its own, and ours would build, which the caller does if it needs to.
  // `npm install --global GIT_URL` and `npm pack --dry-run` pass their flags on to us.
  const here = ["--global=false", "--location=project", "--dry-run=false", "--prefix=."];
  const args = ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", ...here];
  const npm = process.env.npm_execpath;
  if (npm?.endsWith("npm-cli.js")) step(process.execPath, [npm, ...args]);
  else step("npm", args, { shell: process.platform === "win32" });
}

export function isInstalled() {
  // npm writes this file last, so an interrupted install has none.
  if (!existsSync(join(root, "node_modules/.package-lock.json"))) return false;
  const { packages } = readJson("package-lock.json");
  return Object.keys({ ...packages[""].dependencies, ...packages[""].devDependencies }).every((name) => {
    const path = `node_modules/${name}`;
    if (!existsSync(join(root, path, "package.json"))) return false;
    return readJson(path, "package.json").version === packages[path].version;
  });
}

/** Runs a Node script in our place: it gets our signals, and we end as it ends. */
export function handOver(script, args) {
  const child = spawn(process.execPath, [script, ...args], { cwd: root, stdio: "inherit" });
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  const passOn = (signal) => {
    // A terminal sends Ctrl-C to the child as well, and a second one means "stop now" to many programs.
    if (signal !== "SIGINT" || !process.stdin.isTTY) child.kill(signal);
  };
  for (const signal of signals) process.on(signal, passOn);
  child.on("exit", (code, signal) => {
    for (const each of signals) process.off(each, passOn);
    if (signal) process.kill(process.pid, signal);
    else process.exit(code);
  });
}
