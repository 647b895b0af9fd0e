import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bundle } from "./bundle.js";
import { BUILD_STAMP, program, root, step } from "./project.js";

const dist = join(root, "dist");

rmSync(dist, { recursive: true, force: true });
await bundle(dist);
step(process.execPath, [program("vite"), "build", "--config", "src/dashboard/vite.config.ts", "--logLevel", "warn"]);
chmodSync(join(dist, "cli/main.js"), 0o755);
writeFileSync(BUILD_STAMP, "");
