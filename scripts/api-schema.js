// Writes schema.graphql from the types in src/api/schema.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { compileSource, root } from "./project.js";

const load = compileSource();
const { printedSchema } = await load("api/schema/index");
writeFileSync(join(root, "schema.graphql"), printedSchema());
