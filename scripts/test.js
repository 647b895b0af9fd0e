import { handOver, installIfMissing, program } from "./project.js";

installIfMissing();
handOver(program("vitest"), ["run", ...process.argv.slice(2)]);
