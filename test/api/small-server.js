// A server in a process of its own, so that a test can give it a small heap. It prints its address.
import { pathToFileURL } from "node:url";
import { pino } from "pino";

const built = (file) => import(pathToFileURL(`${process.env.ROWTRAIL_BUILD}/${file}`).href);
const [{ startServer }, { openStore }] = await Promise.all([built("api/index.js"), built("store/index.js")]);
const { directory, limits } = JSON.parse(process.argv[2]);
const store = await openStore({ databaseUrl: process.env.DATABASE_URL, directory });
const config = { directory, pipelines: [], groups: [], order: [], api: { tokens: [] } };
const { url } = await startServer({ store, config, limits, logger: pino(process.stderr), host: "127.0.0.1", port: 0 });
console.log(url);
