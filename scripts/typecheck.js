import { program, step } from "./project.js";

for (const project of [".", "src/dashboard"]) {
  step(process.execPath, [program("typescript", "tsc"), "--project", project, "--noEmit"]);
}
