import { describe, expect, test } from "vitest";
import { POSTGRES, readOptions, rows, rowsOf, suiteDatabase } from "../database/harness.js";

const COLUMNS = "id:integer name";

describe.skipIf(!POSTGRES.available)("writing Postgres tables", () => {
  const db = suiteDatabase(POSTGRES);
  let tables = 0;
  /** `@` stands for the table. */
  async function tableWith(...statements) {
    const table = `t${++tables}`;
    const base = `CREATE TABLE @ (id int PRIMARY KEY, name text, size int, gone bool DEFAULT false, seen timestamptz, day date);
      INSERT INTO @ (id, name) VALUES (1, 'ash'), (2, 'birch')`;
    await db.run([base, ...statements].join("; ").replaceAll("@", table));
    return table;
  }
  const trigger = (when, body, on = "@") =>
    `CREATE FUNCTION @_f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${body}; END $$;
     CREATE TRIGGER guard ${when} ON ${on} FOR EACH ROW EXECUTE FUNCTION @_f()`;
  const change = (config, more) =>
    db.deliver(config, "id:integer name size:integer", {
      upserts: rows("1,alder,1 3,cedar,3"),
      deletes: rows("2"),
      ...more,
    });
  const namesIn = (table) => db.run(`SELECT id, name FROM ${table} ORDER BY 1, 2`).then((found) => found.join(" "));

  describe("ignored writes", () => {
    const GUARD = 'the trigger "guard"';
    test.each([
      ['delete of id="2"', GUARD, trigger("BEFORE DELETE", "RETURN NULL")],
      ['update of id="1"', GUARD, trigger("BEFORE UPDATE", "RETURN NULL")],
      ['insert of id="3"', GUARD, trigger("BEFORE INSERT", "RETURN NULL")],
      ['update of id="1"', GUARD, trigger("BEFORE UPDATE", "RETURN OLD")],
      ['update of id="1" ("size" kept', GUARD, trigger("BEFORE UPDATE", "NEW.size = OLD.size; RETURN NEW")],
      ['delete of id="2"', GUARD, trigger("AFTER DELETE", "INSERT INTO @ VALUES (OLD.*); RETURN NULL")],
      [
        'insert of id="3"',
        GUARD,
        trigger("AFTER INSERT", "DELETE FROM @ WHERE id = NEW.id; RETURN NULL")
          .replace("CREATE TRIGGER", "CREATE CONSTRAINT TRIGGER")
          .replace("FOR EACH", "DEFERRABLE FOR EACH"),
      ],
      ['delete of id="2"', 'the rule "keep"', "CREATE RULE keep AS ON DELETE TO @ DO INSTEAD NOTHING"],
    ])("the %s is refused, naming %s (%#)", async (what, cause, setup) => {
      const table = await tableWith(setup);
      const error = await change(table).catch((thrown) => thrown);
      expect(error).toMatchObject({ code: "WRITE_IGNORED", message: expect.stringContaining(`ignored the ${what}`) });
      expect(error.message).toContain(`The likely cause is ${cause}.`);
      expect(await namesIn(table)).toBe("1,ash 2,birch");
    });

    test("a view's INSTEAD OF trigger, and a trigger that drops marks, are found out", async () => {
      const table = await tableWith(
        "CREATE VIEW @_v AS SELECT * FROM @",
        trigger("INSTEAD OF UPDATE", "RETURN NEW", "@_v"),
      );
      await expect(change(`${table}_v`)).rejects.toThrow(/ignored the update of id="1".*"guard"/);
      const marked = await tableWith(
        "UPDATE @ SET gone = id = 1",
        trigger("BEFORE UPDATE", "NEW.gone = OLD.gone; RETURN NEW"),
      );
      const soft = { table: marked, soft_delete: true, deleted_field: "gone", deleted_value: "true" };
      await expect(change(soft)).rejects.toThrow('ignored the delete of id="2"');
      await expect(change(soft, { deletes: [] })).rejects.toThrow('ignored the update of id="1"');
    });

    test("row-level security is named", async () => {
      const user = `rowtrail_${crypto.randomUUID().slice(0, 8)}`;
      const table = await tableWith(
        `CREATE ROLE ${user} LOGIN PASSWORD 'secret-${user}'; GRANT ALL ON @ TO ${user}`,
        "ALTER TABLE @ ENABLE ROW LEVEL SECURITY; CREATE POLICY see ON @ FOR SELECT USING (true)",
      );
      const url = Object.assign(new URL(db.url), { username: user, password: `secret-${user}` }).href;
      const error = await change(table, { url, upserts: [], deletes: rows("1 2") }).catch((thrown) => thrown);
      await db.run(`DROP OWNED BY ${user}; DROP ROLE ${user}`);
      expect(error.message).toMatch(/ignored the delete of id="\d"; id="\d".*row-level security on "t\d+"/);
    });

    test("stamps work, whether or not the source has their columns", async () => {
      const table = await tableWith(
        trigger("BEFORE INSERT OR UPDATE", "NEW.seen = now(); NEW.day = now(); RETURN NEW"),
      );
      const witness = await change(table, await db.inspect(table));
      expect(await db.inspect(table, witness)).toEqual({ witness });
      const upserts = rows("1,again,2020-01-01T00:00:00Z,2020-01-01");
      expect(await db.deliver(table, `${COLUMNS} seen:timestamptz day:date`, { upserts, witness })).toMatchObject({
        stamped: ["seen", "day"],
      });
      expect(await namesIn(table)).toBe("1,again 3,cedar");
    });
  });

  describe("INHERITS", () => {
    test.each(["", "extra int"])("a child's rows are its own (%s)", async (columns) => {
      const table = await tableWith(
        `CREATE TABLE @_c (${columns}) INHERITS (@); INSERT INTO @_c (id, name) VALUES (1, 'x'), (2, 'y'), (3, 'z')`,
        trigger("BEFORE INSERT OR UPDATE", "NEW.day = NULL; RETURN NEW"),
      );
      expect((await db.read(table)).map(([, name]) => name)).toEqual(["ash", "birch"]);
      const witness = await change(table, await db.inspect(table));
      expect(await namesIn(table)).toBe("1,alder 1,x 2,y 3,cedar 3,z");
      await db.run(`DELETE FROM ${table}_c`);
      expect(await db.inspect(table, witness)).toEqual({ witness });
    });

    test.each([
      trigger("BEFORE INSERT", "INSERT INTO @_c VALUES (NEW.*); RETURN NULL"),
      "CREATE RULE route AS ON INSERT TO @ DO INSTEAD INSERT INTO @_c VALUES (NEW.*)",
    ])("partitions in the old style are their parent's rows (%#)", async (routing) => {
      const table = await tableWith("CREATE TABLE @_c () INHERITS (@)", routing, "INSERT INTO @ (id) VALUES (4), (5)");
      const more = { upserts: rows("3,cedar,3 4,elm,4"), deletes: rows("5") };
      const witness = await change(table, { ...more, ...(await db.inspect(table)) });
      expect(await namesIn(`${table}_c`)).toBe("3,cedar 4,elm");
      expect(await db.read(table)).toHaveLength(4);
      expect(await db.inspect(table, witness)).toEqual({ witness });
      await db.run(`UPDATE ${table}_c SET name = 'other'`);
      expect((await db.inspect(table, witness)).difference).toBeDefined();
    });

    test("a source whose last read may have had its children's rows stops, instead of losing them", async () => {
      const table = await tableWith("CREATE TABLE @_c () INHERITS (@)");
      const read = (previous) => db.source(table).read({ ...readOptions, previous });
      const unnoted = [{ name: "id", type: "integer" }];
      const whileEmpty = await read(unnoted);
      await whileEmpty.close();
      await db.run(`INSERT INTO ${table}_c (id) VALUES (3)`);
      await expect(read(unnoted)).rejects.toThrow(`query: SELECT * FROM ONLY "public"."${table}" leaves them out`);
      expect(await rowsOf(await read(whileEmpty.columns))).toHaveLength(2);
    });

    test("children that only add a CHECK are partitions too", async () => {
      const table = await tableWith("CREATE TABLE @_c (CHECK (id > 9)) INHERITS (@); INSERT INTO @_c (id) VALUES (10)");
      expect(await db.read(table)).toHaveLength(3);
    });
  });

  test.each([
    ["CREATE TABLE @ (id serial); ALTER SEQUENCE @_id_seq RESTART 1000", "5", 1000],
    ["CREATE TABLE @ (id serial); ALTER SEQUENCE @_id_seq RESTART 5", "5", 6],
    ["CREATE TABLE @ (id int GENERATED ALWAYS AS IDENTITY); ALTER TABLE @ ALTER id RESTART 70", "5", 70],
    ["CREATE TABLE @ (id int GENERATED ALWAYS AS IDENTITY)", "500000", 500_001],
    ["CREATE SEQUENCE @_s; CREATE TABLE @ (id numeric DEFAULT nextval('@_s'))", "5", 6],
    ["CREATE SEQUENCE @_s; CREATE TABLE @ (id int DEFAULT nextval('@_s'::text)::int); SELECT setval('@_s', 3)", "5", 6],
    ["CREATE SEQUENCE @_s; CREATE DOMAIN @_d int DEFAULT nextval('@_s'); CREATE TABLE @ (id @_d)", "5", 6],
    ["CREATE SEQUENCE @_s INCREMENT 10 MAXVALUE 99; CREATE TABLE @ (id int DEFAULT nextval('@_s'))", "25 500", 31],
    ["CREATE SEQUENCE @_s INCREMENT -1; CREATE TABLE @ (id int DEFAULT nextval('@_s'))", "-5 7", -6],
    ["CREATE TABLE @_t (id serial); CREATE VIEW @ AS SELECT * FROM @_t", "5", 6],
  ])("a sequence only moves forward: %s", async (definition, ids, next) => {
    const table = `t${++tables}`;
    await db.run(definition.replaceAll("@", table));
    await db.deliver(table, "id:integer", { upserts: rows(ids) });
    expect(await db.run(`INSERT INTO ${table} DEFAULT VALUES RETURNING id::int`)).toEqual([[next]]);
  });
});
