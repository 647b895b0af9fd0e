import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { POSTGRES, readOptions, rowsOf, suiteDatabase } from "../database/harness.js";

describe.skipIf(!POSTGRES.available)("row-level security on a Postgres source", () => {
  const db = suiteDatabase(POSTGRES);
  const user = `rowtrail_${randomBytes(6).toString("hex")}`;
  const url = () => Object.assign(new URL(db.url), { username: user, password: `secret-${user}` }).href;
  const ids = async (config) => (await rowsOf(await db.source(config, url()).read(readOptions))).flat().sort();
  const guarded = (name, policy = "USING (id = 1)") => `INSERT INTO ${name} VALUES (1), (2);
    ALTER TABLE ${name} ENABLE ROW LEVEL SECURITY; ${policy && `CREATE POLICY ${name}_rule ON ${name} ${policy};`}`;
  const table = (name, policy) => `CREATE TABLE ${name} (id int); ${guarded(name, policy)}`;

  beforeAll(() =>
    db.run(`CREATE ROLE ${user} LOGIN PASSWORD 'secret-${user}';
      ${table("plain")} ${table("forced")} ${table("owned")} ${table("shut", "")}
      ${table("open", `TO ${user} USING (true)`)} ${table("open_to_others", "TO pg_monitor USING (true)")}
      ${table("narrowed", "AS RESTRICTIVE USING (id = 1)")} CREATE POLICY everyone ON narrowed USING (true);
      ALTER TABLE forced OWNER TO ${user}; ALTER TABLE forced FORCE ROW LEVEL SECURITY; ALTER TABLE owned OWNER TO ${user};
      CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parted DEFAULT; ${guarded("parted")}
      CREATE TABLE whole (id int) PARTITION BY LIST (id); CREATE TABLE piece PARTITION OF whole DEFAULT; ${guarded("piece")}
      CREATE VIEW invoker WITH (security_invoker) AS SELECT * FROM plain;
      CREATE VIEW definer AS SELECT * FROM plain;
      CREATE VIEW limited AS SELECT * FROM plain; ALTER VIEW limited OWNER TO ${user};
      CREATE VIEW outermost AS SELECT * FROM limited;
      CREATE FUNCTION listed() RETURNS SETOF plain LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM plain; END';
      GRANT SELECT ON ALL TABLES IN SCHEMA public TO ${user}`),
  );
  afterAll(() => db.run(`DROP OWNED BY ${user} CASCADE; DROP ROLE ${user}`));

  test.each([
    [{ table: "plain" }, 'public.plain (policy "plain_rule")'],
    [{ table: "forced" }, '"forced_rule"'],
    [{ table: "parted" }, '"parted_rule"'],
    [{ table: "piece" }, '"piece_rule"'],
    [{ table: "narrowed" }, '"narrowed_rule"'],
    [{ table: "invoker" }, '"plain_rule"'],
    [{ table: "outermost" }, '"plain_rule"'],
    [{ query: "SELECT id FROM owned WHERE id IN (SELECT id FROM plain)" }, '"plain_rule"'],
    [{ query: "SELECT * FROM listed()" }, '"plain_rule"'],
  ])("%o fails, naming the policy, unless it is meant", async (config, named) => {
    const error = await ids(config).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "SOURCE_PARTLY_HIDDEN", transient: false });
    expect(error.message).toContain(named);
    expect(error.message).toContain("readThroughPolicies: true");
    expect(await ids({ ...config, readThroughPolicies: true })).toEqual(["1"]);
  });

  test("a table with no policy for this user isn't taken for empty", async () => {
    await expect(ids("shut")).rejects.toThrow("public.shut (no policy allows reading it)");
    await expect(ids("open_to_others")).rejects.toThrow('"open_to_others_rule"');
  });

  test.each(["owned", "definer", "whole", "open"])("%s hides nothing, and is read", async (name) => {
    expect(await ids(name)).toEqual(["1", "2"]);
  });

  test("a destination's hidden rows aren't taken for missing, unless that is meant", async () => {
    const read = async (config) => rowsOf(await db.destination(config, url()).read(readOptions));
    for (const config of [{ table: "plain" }, { table: "plain", query: "SELECT * FROM plain WHERE id < 9" }]) {
      await expect(read(config)).rejects.toThrow(/"plain_rule".*readThroughPolicies: true in destinationConfig/);
      expect(await read({ ...config, readThroughPolicies: true })).toEqual([["1"]]);
    }
    expect(await read({ table: "open", query: "SELECT * FROM open WHERE id > 1" })).toEqual([["2"]]);
  });
});
