import { randomBytes } from "node:crypto";
import { serverOf } from "../../src/connectors/index.js";

export const hasSqlServer = Boolean(process.env.TEST_MSSQL_URL);

/** For the title of a suite, so that the reason shows wherever it is skipped. */
export const SQL_SERVER = hasSqlServer ? "SQL Server" : "SQL Server (skipped: set TEST_MSSQL_URL, or start Docker)";

const braced = (text) => `{${text.replaceAll("}", "}}")}}`;

/** Databases can't be created at the same moment, or dropped before the server sees the last connection go. */
async function persistently(work) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (attempt === 20) throw error;
      await new Promise((resolve) => setTimeout(resolve, 100 + Math.random() * 400));
    }
  }
}

/** An empty database of the test's own. `run` gives the rows of a batch's last result, as arrays. */
export async function createSqlServerDatabase() {
  const { default: mssql } = await import("mssql");
  const name = `rowtrail_test_${randomBytes(6).toString("hex")}`;
  const { config } = serverOf({ connection_string: process.env.TEST_MSSQL_URL });
  const connect = (database) =>
    new mssql.ConnectionPool({
      ...config,
      database,
      requestTimeout: 60_000,
      arrayRowMode: true,
      pool: { max: 1 },
    }).connect();
  const admin = await connect(config.database);
  await persistently(() => admin.batch(`CREATE DATABASE ${name}`));
  const pool = await connect(name);

  const { userName, password } = config.authentication.options;
  const { encrypt, trustServerCertificate, instanceName } = config.options;
  const url = [
    `Server=${config.server}${instanceName ? `\\${instanceName}` : `,${config.port}`}`,
    `Database=${name};User ID=${braced(userName)};Password=${braced(password)}`,
    `Encrypt=${encrypt};TrustServerCertificate=${trustServerCertificate}`,
  ].join(";");
  const run = async (sql) => [...((await pool.batch(sql)).recordsets.at(-1) ?? [])];
  const drop = async () => {
    await pool.close();
    await persistently(() => admin.batch(`DROP DATABASE ${name}`));
    await admin.close();
  };
  return { url, run, drop, host: config.server, port: config.port };
}
