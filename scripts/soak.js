// The seeded tests at length. PROPERTY_RUNS, PROPERTY_SEED, CRASH_ROUNDS and CRASH_SEED change how long, and how.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { handOver, installIfMissing, program, root } from "./project.js";

const SEEDED = /SOAK|PROPERTY_RUNS|CRASH_ROUNDS|incremental-model/;
const tests = join(root, "test");
const seeded = readdirSync(tests, { recursive: true, encoding: "utf8" })
  .map((file) => join(tests, file))
  .filter((file) => file.endsWith(".test.ts") && SEEDED.test(readFileSync(file, "utf8")));
const named = process.argv.slice(2);

process.env.SOAK = "1";
process.env.PROPERTY_RUNS ??= "200";
process.env.CRASH_ROUNDS ??= "200";
installIfMissing();
handOver(program("vitest"), ["run", "--testTimeout=0", ...(named.length > 0 ? named : seeded)]);
