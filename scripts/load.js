// Copied beside the bundled program, which it loads once for each thread. Bytecode suits only the Node that built it.
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";

const url = new URL("./program.cjs", import.meta.url);
const filename = fileURLToPath(url);
const bytecode = `${filename}.${process.version}-${process.platform}-${process.arch}`;
const cachedData = existsSync(bytecode) ? readFileSync(bytecode) : undefined;
const script = new Script(readFileSync(filename, "utf8"), { filename, cachedData });
const program = {};
script.runInThisContext()(program, createRequire(url), (name) => import(name), url);

export const { entries } = program.exports;
