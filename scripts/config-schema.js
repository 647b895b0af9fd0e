// Writes rowtrail.schema.json from the zod schemas of the configuration, the connectors and the transformers.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { program, root, step } from "./project.js";

const build = join(root, ".build", `config-schema-${process.pid}`);
const compiled = (path) => import(pathToFileURL(join(build, path)).href);

process.on("exit", () => rmSync(build, { recursive: true, force: true }));
step(process.execPath, [program("typescript", "tsc"), "--outDir", build, "--noCheck"]);
const { configJsonSchema } = await compiled("config/json-schema.js");
const { connectors } = await compiled("connectors/index.js");
writeFileSync(join(root, "rowtrail.schema.json"), `${JSON.stringify(configJsonSchema(connectors), null, 2)}\n`);
