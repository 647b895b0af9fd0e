import { describe, expect, test } from "vitest";
import { typeFor } from "../../../src/connectors/database/columns.js";
import { tableSettings } from "../../../src/connectors/database/settings.js";
import { statementsFor } from "../../../src/connectors/database/statements.js";
import { createTable, newColumns, targetOf } from "../../../src/connectors/database/target.js";
import { dialect as postgres } from "../../../src/connectors/postgresql/dialect.js";
import { asTransactSql } from "../../../src/connectors/sqlserver/babelfish-sql.js";
import { sqlColumn } from "../../../src/connectors/sqlserver/columns.js";
import { dialect } from "../../../src/connectors/sqlserver/dialect.js";
import { splitSelect } from "../../../src/connectors/sqlserver/query.js";
import { cellReader, exactly } from "../../../src/connectors/sqlserver/values.js";
import { columnsOf } from "../database/harness.js";

describe("the types of created columns", () => {
  const created = (column) => [postgres, dialect].map((target) => typeFor(target, { name: "c", ...column }, false));

  test.each([
    ["text", "text", "nvarchar(max)"],
    ["integer", "bigint", "bigint"],
    ["decimal", "numeric", "decimal(28,10)"],
    ["float", "double precision", "float"],
    ["boolean", "boolean", "bit"],
    ["date", "date", "date"],
    ["time", "time without time zone", "time(7)"],
    ["timestamp", "timestamp without time zone", "datetime2(7)"],
    ["timestamptz", "timestamp with time zone", "datetimeoffset(7)"],
    ["uuid", "uuid", "uniqueidentifier"],
    ["binary", "bytea", "varbinary(max)"],
    ["json", "jsonb", "nvarchar(max)"],
  ])("%s", (type, ...expected) => {
    expect(created({ type })).toEqual(expected);
  });

  test.each([
    ["sqlserver", "tinyint", "integer", "smallint", "tinyint"],
    ["sqlserver", "money", "decimal", "numeric(19,4)", "money"],
    ["sqlserver", "varchar(50)", "text", "character varying(50)", "nvarchar(50)"],
    ["sqlserver", "varchar(8000)", "text", "character varying(8000)", "nvarchar(max)"],
    ["sqlserver", "datetime", "timestamp", "timestamp without time zone", "datetime"],
    ["sqlserver", "rowversion", "binary", "bytea", "varbinary(8)"],
    ["postgresql", "integer", "integer", "integer", "int"],
    ["postgresql", "numeric(38,10)", "decimal", "numeric(38,10)", "decimal(38,10)"],
    ["postgresql", "timestamp(3) with time zone", "timestamptz", "timestamp(3) with time zone", "datetimeoffset(3)"],
    ["postgresql", "inet", "text", "inet", "nvarchar(max)"],
  ])("%s %s", (system, native, type, ...expected) => {
    expect(created({ type, native: { system, type: native } })).toEqual(expected);
  });
});

describe("generated T-SQL", () => {
  test.each([
    ["decimal(38,10)", "CONVERT(varchar(50), c)", "-.5000000000", "-0.5000000000"],
    ["money", "CONVERT(varchar(50), CAST(c AS decimal(19,4)))", "19.9900", "19.9900"],
    ["time(7)", "CONVERT(varchar(50), c, 121)", "08:00:00.0000001", "08:00:00.0000001"],
    ["datetime", "CONVERT(varchar(50), c, 126)", "2024-01-05T09:30:00", "2024-01-05T09:30:00"],
    ["datetime2(7)", "CONVERT(varchar(50), c, 121)", "2024-01-05 09:30:00.1234567", "2024-01-05T09:30:00.1234567"],
    [
      "datetimeoffset(7)",
      "CONVERT(varchar(50), c, 121)",
      "2024-01-05 09:30:00.1234567 -03:30",
      "2024-01-05T09:30:00.1234567-03:30",
    ],
    ["real", "c", 0.10000000149011612, "0.1"],
    ["nchar(4)", "c", " a  ", " a"],
  ])("reads %s exactly", (native, select, arrives, cell) => {
    const column = sqlColumn("c", native, null);
    expect(exactly("c", column)).toBe(select);
    expect(cellReader(column)(arrives)).toBe(cell);
  });

  test("creates a table whose text keys fit an index and differ by case", () => {
    const shape = { columns: columnsOf("id a]b:boolean"), key: ["id"], owned: true };
    expect(createTable(dialect, "[dbo].[t]", newColumns(dialect, shape, tableSettings({ table: "t" })))).toBe(
      'CREATE TABLE [dbo].[t] ([id] nvarchar(450) COLLATE Latin1_General_BIN2 NOT NULL, "a]b" bit NULL)',
    );
  });

  test("widens a column without changing its collation or letting NULL in", () => {
    const column = { ...sqlColumn("name", "varchar(5)", "Greek_CI_AS"), nullable: false };
    expect(dialect.alterColumn("[t]", column, "nvarchar(9)")).toBe(
      "ALTER TABLE [t] ALTER COLUMN [name] nvarchar(9) COLLATE Greek_CI_AS NOT NULL",
    );
  });

  test("keeps the white space between XML elements", () => {
    expect(dialect.staged("s", { staged: "c0", column: sqlColumn("x", "xml", null) })).toBe("CONVERT(xml, s.c0, 1)");
  });

  test("deletes, updates and inserts as sets, never casting to a sized text type or writing a rowversion", () => {
    const columns = [
      { ...sqlColumn("id", "int", null), identity: true },
      sqlColumn("name", "varchar(5)", "Greek_CI_AS"),
      { ...sqlColumn("stamp", "timestamp", null), generated: true },
    ];
    const shape = { columns: columnsOf("id:integer name stamp:binary"), key: ["id"], owned: false };
    const table = { sql: "[dbo].[t]", columns, primaryKey: ["id"] };
    const statements = statementsFor(dialect, targetOf(dialect, table, shape, tableSettings({ table: "t" })));
    const name = "CAST(s.c1 COLLATE Greek_CI_AS AS varchar(max))";
    expect(statements.delete).toBe(
      "DELETE t FROM [dbo].[t] AS t JOIN #rowtrail_deletes AS d ON t.[id] = CAST(d.c0 AS int)",
    );
    expect(statements.update).toEqual([
      `UPDATE t SET [name] = ${name} FROM [dbo].[t] AS t JOIN #rowtrail_upserts AS s ON t.[id] = CAST(s.c0 AS int)`,
    ]);
    expect(statements.insert.split("; ")).toEqual([
      "SET IDENTITY_INSERT [dbo].[t] ON",
      `INSERT INTO [dbo].[t] ([id], [name]) SELECT CAST(s.c0 AS int), ${name} FROM #rowtrail_upserts AS s ` +
        "WHERE NOT EXISTS (SELECT 1 FROM [dbo].[t] AS t WHERE t.[id] = CAST(s.c0 AS int))",
      "SET IDENTITY_INSERT [dbo].[t] OFF",
    ]);
  });

  test.each([
    ["", "SELECT a, ROW_NUMBER() OVER (ORDER BY a) AS n FROM t WITH (NOLOCK)", ""],
    ["", "/* with */ select [order], 'order by; delete' AS x from t -- order by", ""],
    ["", "SELECT a FROM t ", "ORDER BY a"],
    ["", "SELECT TOP (3) WITH TIES a FROM t ORDER BY a ", "OPTION (MAXDOP 1)"],
    ["", "SELECT påset, äinto FROM t", ""],
    ["WITH x (a) AS (SELECT 1) ", "SELECT a FROM x ", "OPTION (MAXRECURSION 0)"],
  ])("cuts %s%s%s where a derived table needs it", (prelude, body, tail) => {
    expect(splitSelect(prelude + body + tail)).toEqual({ prelude, body, tail });
  });

  test.each(["EXEC report", "SELECT a INTO b FROM t", "SELECT a FROM t ORDER BY a DELETE FROM t", "SELECT 1)"])(
    "doesn't take %s for a SELECT",
    (query) => expect(splitSelect(query)).toBeUndefined(),
  );
});

test.each([
  [`((m !~~* '%::~''s'))`, `((m NOT LIKE '%::~''s'))`],
  [`(((state)::"varchar" = 'on'::"varchar") AND (id = ANY (ARRAY[1, 2])))`, "(((state) = 'on') AND (id IN (1, 2)))"],
  ["(id <> ALL (ARRAY[1, 2]))", undefined],
])("Babelfish's %s is given as T-SQL, or not at all", (given, wanted) => expect(asTransactSql(given)).toBe(wanted));
