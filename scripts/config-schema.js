// Writes rowtrail.schema.json from the zod schemas of the configuration, the connectors and the transformers.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { compileSource, root } from "./project.js";

const load = compileSource();
const { configJsonSchema } = await load("config/json-schema");
const { connectors } = await load("connectors/index");
writeFileSync(join(root, "rowtrail.schema.json"), `${JSON.stringify(configJsonSchema(connectors), null, 2)}\n`);
