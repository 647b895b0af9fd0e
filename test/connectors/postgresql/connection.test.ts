import postgres from "postgres";
import { expect, test } from "vitest";
import { addressOf } from "../../../src/connectors/index.js";
import { connectionSchema } from "../../../src/connectors/postgresql/connection.js";
import { postgresql } from "../../../src/connectors/postgresql/index.js";

test.each([
  { connection_string: "postgresql://ann:p%2Fw%20+@d@db:6543/sales" },
  { connection_string: "postgresql+psycopg2://ann:p%2Fw%20%2B%40d@db:6543/sales?pgbouncer=true" },
  { connection_string: "postgres://db/sales?user=ann&password=p/w%20+@d&port=6543" },
  { connection_string: "host=db port=6543 dbname=sales user=ann password='p/w +@d'" },
  { host: "db", port: "6543", username: "ann", password: "p/w +@d", database: "sales" },
])("the driver understands %j", (settings) => {
  const { url, label } = addressOf(connectionSchema.parse({ settings }).settings, ".");
  expect(label).toBe("db:6543/sales");
  expect(postgres(url).options).toMatchObject({
    host: ["db"],
    port: [6543],
    database: "sales",
    user: "ann",
    pass: "p/w +@d",
  });
});

test("a certificate check that is asked for is kept", () => {
  const { url } = addressOf({ connection_string: "postgres://db/sales?sslmode=verify-full" }, ".");
  expect(postgres(url).options.ssl).toBe("verify-full");
});

test.each(["mssql://db/sales", "postgres://ann:hunter/2@db/sales", "Host=db;Password=hunter"])(
  "%s is refused without quoting it",
  (connection_string) => {
    const [{ message }] = connectionSchema.safeParse({ settings: { connection_string } }).error.issues;
    expect(message).toContain("postgresql://user:password@host");
    expect(message).not.toContain("hunter");
  },
);

test("a template's placeholder loads, and is refused instead of reaching a default server", () => {
  const connection = connectionSchema.parse({ settings: { connection_string: "connection_string" } });
  const open = () => postgresql.openSource({ name: "erp", connection, config: { table: "t" }, directory: "." });
  expect(open).toThrow(/connection of "erp".*connection string as postgresql:/);
});
