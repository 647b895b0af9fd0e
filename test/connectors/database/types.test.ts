import { beforeAll, describe, expect, test } from "vitest";
import { exactForm, rowConverter } from "../../../src/rows/index.js";
import { MSSQL, MYSQL, POSTGRES, readOptions, rowsOf, SYSTEMS, sorted, suiteDatabase } from "./harness.js";

const UUID = "0a1b2c3d-0000-4000-8000-00000000abcd";
const LONG = "é😀".repeat(3000);

// A database type, Rowtrail's type, and then pairs of a literal and the value that it stands for.
const SAMPLES = new Map([
  [
    POSTGRES,
    [
      ["smallint", "integer", "-32768", "-32768", "32767", "32767"],
      ["integer", "integer", "-2147483648", "-2147483648", "0", "0"],
      ["bigint", "integer", "9223372036854775807", "9223372036854775807", "-9007199254740993", "-9007199254740993"],
      [
        "numeric(38,10)",
        "decimal",
        "1234567890123456789012345678.0123456789",
        "1234567890123456789012345678.0123456789",
        "-0.5",
        "-0.5",
      ],
      ["numeric", "decimal", "0.33333333333333333333", "0.33333333333333333333", "100", "100"],
      ["money", "decimal", "19.99", "19.99", "-92233720368547758.07", "-92233720368547758.07"],
      ["real", "float", "0.1", "0.1", "-3.4e38", "-3.4e+38"],
      [
        "double precision",
        "float",
        "0.30000000000000004",
        "0.30000000000000004",
        "1.7976931348623157e308",
        "1.7976931348623157e+308",
      ],
      ["boolean", "boolean", "true", "true", "false", "false"],
      ["text", "text", `'${LONG}'`, LONG, "''", ""],
      ["varchar(4)", "text", "' a  '", " a  ", "'😀😀😀😀'", "😀😀😀😀"],
      ["char(5)", "text", "'ab'", "ab", "E'\\\\\\t\\n'", "\\\t\n"],
      ["date", "date", "'0001-01-01'", "0001-01-01", "'9999-12-31'", "9999-12-31"],
      ["time", "time", "'23:59:59.999999'", "23:59:59.999999", "'00:00'", "00:00:00"],
      [
        "timestamp",
        "timestamp",
        "'2024-03-31 02:30:00.000001'",
        "2024-03-31T02:30:00.000001",
        "'1500-01-01'",
        "1500-01-01T00:00:00",
      ],
      [
        "timestamptz",
        "timestamptz",
        "'2024-01-01 00:30:00.123456+05:45'",
        "2023-12-31T18:45:00.123456Z",
        "'1890-01-01Z'",
        "1890-01-01T00:00:00Z",
      ],
      ["uuid", "uuid", `'${UUID}'`, UUID],
      ["bytea", "binary", "'\\x00ff5c00'", "AP9cAA==", "''", ""],
      [
        "jsonb",
        "json",
        `'{"n": 12345678901234567890.5, "s": "é\\n"}'`,
        '{"n":12345678901234567890.5,"s":"é\\n"}',
        `'"1"'`,
        '"1"',
      ],
      ["json", "json", "'[1, null]'", "[1,null]", "'null'", "null"],
      ["interval", "text", "'1 day 2 hours'", "1 day 02:00:00"],
      ["integer[]", "text", "'{1,NULL}'", "{1,NULL}"],
    ],
  ],
  [
    MSSQL,
    [
      ["tinyint", "integer", "255", "255", "0", "0"],
      ["smallint", "integer", "-32768", "-32768"],
      ["int", "integer", "2147483647", "2147483647"],
      ["bigint", "integer", "9223372036854775807", "9223372036854775807", "-9007199254740993", "-9007199254740993"],
      [
        "decimal(38,10)",
        "decimal",
        "1234567890123456789012345678.0123456789",
        "1234567890123456789012345678.0123456789",
        "-0.5",
        "-0.5",
      ],
      ["money", "decimal", "19.99", "19.99", "922337203685477.5807", "922337203685477.5807"],
      ["smallmoney", "decimal", "-214748.3647", "-214748.3647"],
      ["real", "float", "0.1", "0.1", "-3.4e38", "-3.4e+38"],
      ["float", "float", "0.30000000000000004", "0.30000000000000004", "1e-300", "1e-300"],
      ["bit", "boolean", "1", "true", "0", "false"],
      ["nvarchar(max)", "text", `N'${LONG}'`, LONG, "N''", ""],
      ["nvarchar(4)", "text", "N' 榆  '", " 榆  "],
      ["varchar(4)", "text", "'åäö€'", "åäö€"],
      ["char(5)", "text", "'ab'", "ab"],
      ["nchar(5)", "text", "N'榆'", "榆"],
      ["date", "date", "'0001-01-01'", "0001-01-01", "'9999-12-31'", "9999-12-31"],
      ["time", "time", "'23:59:59.999999'", "23:59:59.999999", "'00:00:00'", "00:00:00"],
      [
        "datetime",
        "timestamp",
        "'2024-03-31T02:30:00.997'",
        "2024-03-31T02:30:00.997",
        "'1753-01-01T00:00:00'",
        "1753-01-01T00:00:00",
      ],
      ["smalldatetime", "timestamp", "'2024-03-31T02:30:00'", "2024-03-31T02:30:00"],
      ["datetime2", "timestamp", "'2024-03-31T02:30:00.000001'", "2024-03-31T02:30:00.000001"],
      ["datetimeoffset", "timestamptz", "'2024-01-01 00:30:00.123456 +05:45'", "2023-12-31T18:45:00.123456Z"],
      ["uniqueidentifier", "uuid", `'${UUID.toUpperCase()}'`, UUID],
      ["varbinary(max)", "binary", "0x00ff5c00", "AP9cAA==", "0x", ""],
      ["binary(2)", "binary", "0x0100", "AQA="],
      ["xml", "text", "N'<a>榆</a>'", "<a>榆</a>"],
    ],
  ],
  [
    MYSQL,
    [
      ["tinyint", "integer", "-128", "-128", "127", "127"],
      ["smallint unsigned", "integer", "65535", "65535"],
      ["mediumint(5) zerofill", "integer", "42", "42", "0", "0"],
      ["int unsigned", "integer", "4294967295", "4294967295"],
      ["bigint", "integer", "-9223372036854775808", "-9223372036854775808", "9007199254740993", "9007199254740993"],
      ["bigint unsigned", "integer", "18446744073709551615", "18446744073709551615", "0", "0"],
      ["bit(64)", "integer", "18446744073709551614", "18446744073709551614", "b'101'", "5"],
      ["year", "integer", "2155", "2155", "0", "0"],
      [
        "decimal(38,10)",
        "decimal",
        "1234567890123456789012345678.0123456789",
        "1234567890123456789012345678.0123456789",
        "-0.5",
        "-0.5",
      ],
      ["float", "float", "1.2345678", "1.2345678", "-3.4e38", "-3.4e+38"],
      ["float(7,3)", "float", "1.1", "1.1"],
      ["double", "float", "0.30000000000000004", "0.30000000000000004", "1e-300", "1e-300"],
      ["boolean", "boolean", "1", "true", "0", "false"],
      ["bit", "boolean", "1", "true", "0", "false"],
      ["mediumtext", "text", `'${LONG}'`, LONG, "''", ""],
      ["varchar(4)", "text", "' a  '", " a  ", "'😀😀😀😀'", "😀😀😀😀"],
      ["varchar(4) CHARACTER SET latin1", "text", "'åäö€'", "åäö€"],
      ["char(5)", "text", "'ab'", "ab"],
      ["enum('2', '1', 'it''s (😀)')", "text", "'1'", "1", "3", "it's (😀)"],
      ["set('b', 'a')", "text", "'a,b'", "b,a", "''", ""],
      ["date", "date", "'0001-01-01'", "0001-01-01", "'9999-12-31'", "9999-12-31"],
      ["time(6)", "time", "'23:59:59.999999'", "23:59:59.999999", "'00:00:00'", "00:00:00"],
      ["datetime(6)", "timestamp", "'2024-03-31 02:30:00.000001'", "2024-03-31T02:30:00.000001"],
      [
        "timestamp(6)",
        "timestamptz",
        "'2038-01-19 03:14:07.999999'",
        "2038-01-19T03:14:07.999999Z",
        "'1970-01-01 00:00:01'",
        "1970-01-01T00:00:01Z",
      ],
      ["blob", "binary", "0x00ff5c00", "AP9cAA==", "''", ""],
      ["binary(2)", "binary", "0x0100", "AQA="],
      ["point", "binary", "POINT(1, 2)", "AAAAAAEBAAAAAAAAAAAA8D8AAAAAAAAAQA=="],
      [
        "json",
        "json",
        "JSON_OBJECT('é \"', JSON_ARRAY(8.533e68, 18446744073709551615))",
        '{"é \\"":[8.533e68,18446744073709551615]}',
        "'null'",
        "null",
      ],
    ],
  ],
]);

const exactly = (columns, rows) =>
  sorted(rows.map((row) => row.map((cell, at) => (cell === null ? null : exactForm(columns[at].type, cell)))));

for (const from of SYSTEMS) {
  describe.skipIf(!from.available)(`every common type, from ${from.title}`, () => {
    const source = suiteDatabase(from);
    const samples = SAMPLES.get(from);
    const cellsAt = (row, offset) => samples.map((sample) => sample[2 + 2 * row + offset]);
    const expected = [0, 1, 2].map((row) => [String(row), ...cellsAt(row, 1).map((cell) => cell ?? null)]);
    const definition = `(id int PRIMARY KEY, ${samples.map(([native], at) => `c${at} ${native} NULL`).join(", ")})`;
    let columns;
    let upserts;

    beforeAll(async () => {
      await source.run(`CREATE TABLE every_type ${definition}`);
      for (const row of [0, 1, 2]) {
        await source.run(
          `INSERT INTO every_type VALUES (${row}, ${cellsAt(row, 0).map((literal) => literal ?? "NULL")})`,
        );
      }
      const read = await source.source("every_type").read(readOptions);
      [columns, upserts] = [read.columns, await rowsOf(read)];
    });

    async function expectDelivered(db, table) {
      await db.deliver(table, columns, { upserts });
      const expectExact = async () => {
        const read = await db.destination(table).read(readOptions);
        const found = (await rowsOf(read)).map(rowConverter(read.columns, columns));
        expect(exactly(columns, found)).toEqual(exactly(columns, expected));
      };
      await expectExact();
      const blank = upserts.map(([id, ...cells]) => [id, ...cells.map(() => null)]);
      for (const rows of [blank, upserts]) await db.deliver(table, columns, { upserts: rows });
      await expectExact();
    }

    test("is read exactly, from a table and from a query", async () => {
      expect(columns.slice(1).map(({ type }) => type)).toEqual(samples.map(([, type]) => type));
      expect(exactly(columns, upserts)).toEqual(exactly(columns, expected));
      for (const query of ["SELECT * FROM every_type", "SELECT * FROM every_type ORDER BY id"]) {
        expect(await source.read({ query })).toEqual(sorted(upserts));
      }
    });

    test("is inserted and updated exactly in a table of the same types", async () => {
      await source.run(`CREATE TABLE same_types ${definition}`);
      expect(await source.check("same_types", columns)).toEqual([]);
      await expectDelivered(source, "same_types");
    });

    for (const to of SYSTEMS) {
      describe.skipIf(!to.available)(`to ${to.title}`, () => {
        const destination = to === from ? source : suiteDatabase(to);
        test("is inserted and updated exactly in a created table", () => expectDelivered(destination, "created"));
      });
    }
  });
}
