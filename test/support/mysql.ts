import { randomBytes } from "node:crypto";

export const hasMysql = Boolean(process.env.TEST_MYSQL_URL);

/** For the title of a suite, so that the reason shows wherever it is skipped. */
export const MYSQL_SERVER = hasMysql ? "MySQL" : "MySQL (skipped: install MariaDB, or set TEST_MYSQL_URL)";

/** The tests' standard SQL. MySQL 8 would skip a column's own REFERENCES without a word. */
const inMysql = (sql) =>
  sql
    .replaceAll("BEGIN TRANSACTION", "START TRANSACTION")
    .replace(/AS varchar\(/g, "AS char(")
    .replace(/([(,]\s*)(\w+)( int(?: NOT NULL| DEFAULT \d+)?) REFERENCES/g, "$1$2$3, FOREIGN KEY ($2) REFERENCES");

/**
 * An empty database of the test's own. `run` gives the rows of the last statement, as arrays. Databases and users whose
 * names start with its name are dropped with it.
 */
export async function createMysqlDatabase(serverUrl = process.env.TEST_MYSQL_URL) {
  const { default: mysql } = await import("mysql2/promise");
  const name = `rt${randomBytes(6).toString("hex")}`;
  const url = Object.assign(new URL(serverUrl), { pathname: `/${name}` });
  const [host, port] = [url.hostname, Number(url.port || 3306)];
  const login = { host, port, user: decodeURIComponent(url.username), password: decodeURIComponent(url.password) };
  const options = { multipleStatements: true, rowsAsArray: true, dateStrings: true, allowPublicKeyRetrieval: true };
  const connection = await mysql.createConnection({ ...login, ...options });
  await connection.query(`SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES',
    time_zone = '+00:00', sql_select_limit = 1000000; CREATE DATABASE ${name} CHARACTER SET utf8mb4; USE ${name}`);

  async function run(sql) {
    const [results, fields = []] = await connection.query(inMysql(sql));
    const last = fields.length > 0 && !fields[0]?.name ? results.at(-1) : results;
    return Array.isArray(last) ? last : [];
  }

  async function drop() {
    const users = await run(`SELECT user FROM mysql.user WHERE user LIKE '${name}%'`);
    for (const [user] of users) await run(`DROP USER ${user}`);
    await run("SET foreign_key_checks = 0");
    for (const [database] of await run(`SHOW DATABASES LIKE '${name}%'`)) await run(`DROP DATABASE "${database}"`);
    await connection.end();
  }

  const [[version]] = await run("SELECT @@version");
  const through = (local) => Object.assign(new URL(url), { host: `127.0.0.1:${local}` }).href;
  return { type: "Mysql", name, url: url.href, run, drop, host, port, through, mariadb: /mariadb/i.test(version) };
}
