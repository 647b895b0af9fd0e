import { chmodSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BUILD_STAMP, program, root, step } from "./project.js";

const DASHBOARD = "src/dashboard/vite.config.ts";
const dist = join(root, "dist");

rmSync(dist, { recursive: true, force: true });
step(process.execPath, [program("typescript", "tsc")]);
if (existsSync(join(root, DASHBOARD))) {
  step(process.execPath, [program("vite"), "build", "--config", DASHBOARD, "--logLevel", "warn"]);
}
chmodSync(join(dist, "cli/main.js"), 0o755);
writeFileSync(BUILD_STAMP, "");
