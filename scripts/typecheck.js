import { existsSync } from "node:fs";
import { join } from "node:path";
import { program, root, step } from "./project.js";

for (const project of [".", "src/dashboard"]) {
  if (!existsSync(join(root, project, "tsconfig.json"))) continue;
  step(process.execPath, [program("typescript", "tsc"), "--project", project, "--noEmit"]);
}
