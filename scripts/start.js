import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { BUILD_STAMP, handOver, installIfMissing, root, step } from "./project.js";

function isBuilt() {
  if (!existsSync(BUILD_STAMP)) return false;
  const builtAt = statSync(BUILD_STAMP).mtimeMs;
  // Folders count too: deleting a file changes its folder's time.
  const sources = readdirSync(join(root, "src"), { recursive: true }).map((path) => join("src", path));
  const inputs = ["src", ...sources, "scripts", "tsconfig.json", "package-lock.json"];
  return inputs.every((path) => statSync(join(root, path)).mtimeMs <= builtAt);
}

installIfMissing();
if (!isBuilt()) {
  console.error("Building...");
  step(process.execPath, [join(root, "scripts/build.js")]);
}
const args = process.argv.slice(2);
const isConfigured =
  args.some((argument) => /^(-c|--config)/.test(argument)) ||
  ["yaml", "yml", "json"].some((extension) => existsSync(join(root, `rowtrail.${extension}`)));
handOver(join(root, "dist/cli/main.js"), [isConfigured ? "serve" : "demo", ...args]);
