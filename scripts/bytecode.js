// Compiles all of a script's functions, and saves their bytecode beside it.
import { readFileSync, writeFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";

const filename = process.argv[2];
setFlagsFromString("--no-lazy");
const script = new Script(readFileSync(filename, "utf8"), { filename });
// V8 takes bytecode only from a process with the same flags.
setFlagsFromString("--lazy");
writeFileSync(`${filename}.${process.version}-${process.platform}-${process.arch}`, script.createCachedData());
