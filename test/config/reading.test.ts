import { expect, test } from "vitest";
import { load, problemsOf, withGroup, withPipeline, withSource } from "./files.js";

const POSTGRES = '{settings: {connection_string: "postgres://db/app"}}';
const SERVER = '{settings: {connection_string: "Server=db;User ID=u"}}';

test("a continuous schedule needs read: log, which needs a table of Postgres", async () => {
  const group = (...lines) => withGroup('tables: ["*"]', "schedule: continuous", ...lines);
  expect((await load(group("sourceConfig: {read: log}"))).groups[0].schedule.cron).toBe("continuous");
  for (const [text, advice] of [
    [group(), /^11:15: .*Add read: log to sourceConfig/],
    [withPipeline("schedule: continuous"), /only Postgres.*cron/],
    [withPipeline("schedule: hourly"), /continuous/],
    [withSource("Postgresql", POSTGRES, "{query: SELECT 1, read: log}"), /not a query/],
    [withSource("Postgresql", POSTGRES, "{table: t, read: tracked}"), /for SQL Server/],
    [withSource("Sqlserver", SERVER, "{table: t, read: log}"), /read: tracked/],
  ])
    expect(await problemsOf(text)).toEqual([expect.stringMatching(advice)]);
});
