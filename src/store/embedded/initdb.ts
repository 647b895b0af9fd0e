// Creates the data on a thread of its own, whose end gives back the 500 MB that this takes.
import { parentPort, workerData } from "node:worker_threads";
import { PGlite } from "@electric-sql/pglite";

const database = await PGlite.create({ dataDir: workerData });
// Nothing uses the templates. They are most of the files, and Postgres syncs every file after a crash.
await database.exec("update pg_database set datistemplate = false");
for (const template of ["template0", "template1"]) await database.exec(`drop database ${template}`);
await database.close();
parentPort?.postMessage("created");
