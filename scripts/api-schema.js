// Writes schema.graphql from the types in src/api/schema.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { program, root, step } from "./project.js";

const build = join(root, ".build", `api-schema-${process.pid}`);

process.on("exit", () => rmSync(build, { recursive: true, force: true }));
step(process.execPath, [program("typescript", "tsc"), "--outDir", build, "--noCheck"]);
const { printedSchema } = await import(pathToFileURL(join(build, "api/schema/index.js")).href);
writeFileSync(join(root, "schema.graphql"), printedSchema());
