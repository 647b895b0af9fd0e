import { createRequire } from "node:module";
import { dirname } from "node:path";

const require = createRequire(import.meta.url);

/** The installed package's folder, wherever this file was built to. */
export const packageRoot = dirname(require.resolve("rowtrail/package.json"));

export const version: string = require("rowtrail/package.json").version;
