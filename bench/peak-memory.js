// Loaded into a measured process, to report its highest resident memory, worker threads included.
import { writeSync } from "node:fs";
import { isMainThread } from "node:worker_threads";

if (isMainThread) process.on("exit", () => writeSync(2, `peak kB ${process.resourceUsage().maxRSS}\n`));
