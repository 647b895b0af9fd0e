import { expect, test } from "vitest";
import { redact } from "../../../src/base/index.js";
import { mysqlServerOf } from "../../../src/connectors/index.js";

const serverAt = (connection_string) => mysqlServerOf({ connection_string }, "/project");

test.each([
  "mysql://ann:p%2Fw@d#1@db:3307/my%20shop",
  "mysql+pymysql://ann:p%2Fw%40d%231@db:3307/my%20shop?charset=utf8mb4&local_infile=1",
  "mariadb://ann:p%2Fw%40d%231@db:3307/my%20shop",
  "jdbc:mysql://db:3307/my%20shop?user=ann&password=p/w@d%231&serverTimezone=UTC",
])("%s", (url) => {
  const parts = {
    host: "db",
    port: 3307,
    user: "ann",
    password: "p/w@d#1",
    database: "my shop",
    label: "db:3307/my shop",
  };
  expect(serverAt(url)).toMatchObject(parts);
  expect(redact("the p/w@d#1 of ann")).toBe("the *** of ann");
});

test.each(["12/cret", "12?cret", "se@cr?et=1", "a/b?c=d&e"])(
  "no part of the password %s is taken for another",
  (password) => {
    const server = serverAt(`mysql+pymysql://ann:${password}@db/shop?charset=utf8`);
    expect(server).toMatchObject({ user: "ann", password, label: "db:3306/shop" });
  },
);

test("a host and a port, which V1 gives as text", () => {
  const settings = {
    host: "::1",
    port: "3307",
    username: "ann",
    password: "a@b/c",
    database: "shop",
    ssl_ca: "ca.pem",
  };
  expect(mysqlServerOf(settings, "/project")).toMatchObject({
    label: "[::1]:3307/shop",
    password: "a@b/c",
    tls: { mode: "verify-ca", ca: "/project/ca.pem" },
  });
});

test.each([
  ["", "prefer"],
  ["ssl-mode=DISABLED", "disable"],
  ["sslMode=PREFERRED", "prefer"],
  ["ssl_mode=REQUIRED", "require"],
  ["ssl-mode=VERIFY_IDENTITY", "verify-full"],
  ["sslmode=verify-ca", "verify-ca"],
  ["ssl=true", "verify-full"],
  ["useSSL=true", "require"],
  ["ssl_ca=ca.pem&ssl_check_hostname=false", "verify-ca"],
  ["ssl_ca=ca.pem&ssl_verify_identity=true", "verify-full"],
  ["ssl_disabled=true", "disable"],
])("?%s is sslmode %s", (query, mode) => {
  expect(serverAt(`mysql://ann@db/shop?${query}`).tls.mode).toBe(mode);
});

test.each([
  ["ann:secret@db/shop", "Write the connection string"],
  ["mysql://ann:secret@db", "Name a database"],
  ["mysql://db/shop", "Name a user"],
  ["mysql://ann:secret@db/shop?ssl_verfy=1", 'unknown parameter "ssl_verfy"'],
  ["mysql://ann:secret@db/shop?sslmode=always", "VERIFY_IDENTITY"],
  ["mysql://ann:secret@db:99999/shop", "at most 65535"],
])("%s is refused", (url, advice) => {
  expect(() => serverAt(url)).toThrow(advice);
  expect(() => serverAt(url)).not.toThrow("cret");
});
