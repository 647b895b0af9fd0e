// Creates the data on a thread of its own, whose end gives back the 500 MB that this takes.
import { parentPort, workerData } from "node:worker_threads";
import { PGlite } from "@electric-sql/pglite";

const database = await PGlite.create({ dataDir: workerData });
await database.close();
parentPort?.postMessage("created");
