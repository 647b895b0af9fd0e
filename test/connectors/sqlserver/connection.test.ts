import { isIP } from "node:net";
import { checkServerIdentity } from "node:tls";
import { describe, expect, test } from "vitest";
import { serverOf } from "../../../src/connectors/index.js";
import { connectionSchema } from "../../../src/connectors/sqlserver/connection.js";

function read(settings) {
  const { config } = serverOf(typeof settings === "string" ? { connection_string: settings } : settings);
  const { server, port, database, options, authentication } = config;
  return { server, port, database, ...options, login: authentication.type, ...authentication.options };
}

const USUAL = { server: "db", port: 1500, database: "sales", userName: "ann", password: "p;w@d/=" };
const ODBC = encodeURIComponent(
  "DRIVER={ODBC Driver 18 for SQL Server};SERVER=db,1500;DATABASE=sales;UID=ann;PWD={p;w@d/=}",
);

describe("SQL Server connection strings", () => {
  test.each([
    "Server=db,1500;Database=sales;User Id=ann;Password={p;w@d/=}",
    'Data Source=tcp:db, 1500; Initial Catalog=sales; UID=ann; PWD="p;w@d/="; MultipleActiveResultSets=True;',
    "Host=db;Port=1500;Database=sales;User=ann;Password='p;w@d/='",
    "SERVER=db\\EXPRESS,1500;DATABASE=sales;USERNAME=ann;PASSWORD={p;w@d/=}",
    "mssql://ann:p%3Bw%40d%2F%3D@db:1500/sales",
    "mssql+pymssql://ann:p;w@d/=@db:1500/sales?charset=utf8",
    "mssql+pyodbc://ann:p%3Bw%40d%2F%3D@db,1500/sales?driver=ODBC+Driver+18+for+SQL+Server",
    `mssql+pyodbc:///?odbc_connect=${ODBC}`,
    "sqlserver://ann:p%3Bw%40d%2F%3D@db:1500?database=sales",
    "jdbc:sqlserver://db:1500;databaseName=sales;user=ann;password={p;w@d/=}",
    { host: "db", port: "1500", username: "ann", password: "p;w@d/=", database: "sales" },
  ])("%s", (settings) => {
    expect(read(settings)).toMatchObject({
      ...USUAL,
      instanceName: undefined,
      encrypt: true,
      trustServerCertificate: false,
    });
  });

  test.each([
    ["Server=db\\EXPRESS;UID=a", { server: "db", instanceName: "EXPRESS", port: undefined }],
    ["mssql://a:b@db/EXPRESS/sales", { instanceName: "EXPRESS", database: "sales" }],
    ["Server=(local);UID=a", { server: "localhost", port: 1433 }],
    ["mssql://a:b@[::1]:1500/sales", { server: "::1", port: 1500 }],
    ["Server=db;UID=a;Trust Server Certificate=True", { trustServerCertificate: true, encrypt: true }],
    ["mssql://a:b@db/sales?TrustServerCertificate=yes", { trustServerCertificate: true }],
    ["Server=db;UID=a;Encrypt=no", { encrypt: false, trustServerCertificate: false }],
    ["Server=db;UID=a;Encrypt=Strict;HostNameInCertificate=x", { encrypt: "strict", serverName: "x" }],
    ["Server=db;UID=CORP\\ann;PWD={a}}b}", { login: "ntlm", domain: "CORP", userName: "ann", password: "a}b" }],
    ["Server=db;Authentication=Active Directory Default", { login: "azure-active-directory-default" }],
    ["Server=db;UID=a;ApplicationIntent=ReadOnly", { readOnlyIntent: true }],
    [
      { host: "db", username: "a", trustServerCertificate: true },
      { port: 1433, trustServerCertificate: true },
    ],
  ])("%s", (settings, expected) => {
    expect(read(settings)).toMatchObject(expected);
  });

  test.each(["Server=10.1.2.3", "Server=db;HostNameInCertificate=10.1.2.3"])(
    "%s gives TLS no IP address as a name, and the certificate must still hold that address",
    (place) => {
      const { serverName, trustServerCertificate } = read(`${place};UID=a`);
      const fault = (subjectaltname) => checkServerIdentity(serverName, { subject: {}, subjectaltname });
      expect([isIP(serverName), trustServerCertificate]).toEqual([0, false]);
      expect(fault("IP Address:10.1.2.3")).toBeUndefined();
      expect(fault("IP Address:10.1.2.4, DNS:db")).toBeInstanceOf(Error);
    },
  );

  test.each([
    ["Server=db;UID=a;TrustServerCertficate=true", 'Did you mean "TrustServerCertificate"?'],
    ["Server=db;UID=a;PWD=hunter;hunter2=x", "{braces}"],
    ["Server=db;UID=a;PWD=hunter;hunter2", "Write the connection string as"],
    ["Server=db;Integrated Security=SSPI", "DOMAIN\\user"],
    ["Server=(localdb)\\one;UID=a", "Only TCP"],
    ["Server=db;UID=a;Encrypt=hunter", "true or false"],
    ["Database=sales;UID=a", "Give the server"],
    ["mssql://a:hunter@db:port/sales", "Write the URL as"],
  ])("%s is refused without quoting it", (connection_string, advice) => {
    const [{ message }] = connectionSchema.safeParse({ settings: { connection_string } }).error.issues;
    expect(message).toContain(advice);
    expect(message).not.toContain("hunter");
  });
});
