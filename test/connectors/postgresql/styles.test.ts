import { beforeAll, describe, expect, test } from "vitest";
import { POSTGRES, rows, suiteDatabase } from "../database/harness.js";

const MOMENT = "2024-01-05 20:30:00+00";

describe.skipIf(!POSTGRES.available).each([
  ["its own time zone", { TimeZone: "Asia/Tokyo", DateStyle: "ISO, DMY" }, "2024-01-06"],
  [
    "its own zone and styles",
    {
      TimeZone: "Asia/Tokyo",
      DateStyle: "German",
      IntervalStyle: "sql_standard",
      bytea_output: "escape",
      extra_float_digits: "0",
      quote_all_identifiers: "on",
    },
    "06.01.2024",
  ],
])("a Postgres database with %s", (_title, settings, dayAsText) => {
  const db = suiteDatabase(POSTGRES);
  beforeAll(async () => {
    const name = new URL(db.url).pathname.slice(1);
    await db.run(`CREATE TYPE visit AS (at timestamptz, stay interval);
      CREATE TABLE events (id int PRIMARY KEY, at timestamptz, span tstzrange, visits visit[], f float8, b bytea);
      INSERT INTO events VALUES (1, '${MOMENT}', '[${MOMENT},)', ARRAY[('${MOMENT}', '-1 day 2 hours')::visit], 0.1::float8 + 0.2, 'a');
      CREATE VIEW days AS SELECT id, at::date AS day, at::date::text AS shown, at, span FROM events;
      ${Object.entries(settings)
        .map(([setting, value]) => `ALTER DATABASE ${name} SET ${setting} = '${value}'`)
        .join(";")}`);
  });
  const [at, span] = ["2024-01-05T20:30:00+00:00", `["${MOMENT}",)`];

  test("views and queries run under them", async () => {
    expect(await db.read("days")).toEqual([["1", "2024-01-06", dayAsText, at, span]]);
    const query =
      "SELECT at, '02/03/2024'::date AS typed FROM events, generate_series(1, 3) WHERE at::date = '2024-01-06'";
    expect(await db.read({ query })).toEqual(Array(3).fill([at, "2024-03-02"]));
  });

  test("values are read as in any other database, and written exactly", async () => {
    const visits = `{"(\\"${MOMENT}\\",\\"-1 days +02:00:00\\")"}`;
    const row = ["1", at, span, visits, "0.30000000000000004", "YQ=="];
    expect(await db.read("events")).toEqual([row]);
    await db.run("CREATE TABLE copied (LIKE events)");
    await db.deliver("copied", "id:integer at:timestamptz span visits f:float b:binary", { upserts: [row] });
    expect(await db.read({ query: "SELECT * FROM copied" })).toEqual([row]);
    const query = "SELECT unnest('{infinity,0044-03-15 12:00+00 BC,10000-01-01 00:00+00,1880-01-01Z}'::timestamptz[])";
    expect((await db.read({ query })).flat()).toEqual([
      "0044-03-15 12:00:00+00 BC",
      "10000-01-01 00:00:00+00",
      "1880-01-01T00:00:00+00:00",
      "infinity",
    ]);
  });

  test("defaults, triggers and the mark of a soft delete get the local time", async () => {
    await db.run(`CREATE TABLE stamped (id int PRIMARY KEY, made timestamp DEFAULT now(), touched timestamp, gone timestamp);
      CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.touched = now(); RETURN NEW; END';
      CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON stamped FOR EACH ROW EXECUTE FUNCTION touch()`);
    const config = { table: "stamped", soft_delete: true, deleted_field: "gone", deleted_value: "CURRENT_TIMESTAMP" };
    await db.deliver(config, "id:integer", { upserts: rows("1") });
    await db.deliver(config, "id:integer", { deletes: rows("1") });
    const hours = await db.run(`SELECT round(extract(epoch FROM moment - (now() AT TIME ZONE 'UTC')) / 3600)::int
      FROM stamped, unnest(ARRAY[made, touched, gone]) AS moment`);
    expect(hours.flat()).toEqual([9, 9, 9]);
  });

  test("a column that becomes text keeps the spelling of its cells", async () => {
    await db.deliver("widened", "id:integer day:date? at:timestamptz?", { upserts: [["1", "2024-01-06", at]] });
    await db.deliver("widened", "id:integer day:date? at:timestamptz?", { upserts: rows("2,n/a,n/a"), owned: true });
    expect(await db.read("widened")).toEqual([["1", "2024-01-06", at], ...rows("2,n/a,n/a")]);
  });
});
