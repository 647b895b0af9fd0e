import { describe, expect, test } from "vitest";
import { MSSQL, rows, signal, suiteDatabase } from "../database/harness.js";

describe.skipIf(!MSSQL.available)(MSSQL.title, () => {
  const db = suiteDatabase(MSSQL);

  test("a certificate that can't be verified is refused, naming the setting that accepts it", async (context) => {
    context.skip(
      !/Encrypt=true;TrustServerCertificate=true/.test(db.url),
      "the server's certificate is trusted or unused",
    );
    const checking = db.destination("any", db.url.replace(";TrustServerCertificate=true", ""));
    await expect(checking.describe(signal)).rejects.toThrow(/can't be verified.*TrustServerCertificate=true/);
  });

  test("a character that a varchar column lacks is refused instead of becoming a question mark", async (context) => {
    const [[stored]] = await db.run(
      "SELECT CAST(CAST(N'榆' COLLATE Latin1_General_CI_AS AS varchar(9)) AS nvarchar(9))",
    );
    context.skip(stored === "榆", "this server's varchar holds every character");
    await db.run("CREATE TABLE narrow (id int PRIMARY KEY, name varchar(9) COLLATE Latin1_General_CI_AS)");
    const error = await db
      .deliver("narrow", "id:integer name", { upserts: rows("1,é 2,榆") })
      .catch((thrown) => thrown);
    expect(error.message).toMatch(/"name".*id="2".*code page/);
    await db.run(/Run (ALTER [^;]+);/.exec(error.message)[1]);
    await db.deliver("narrow", "id:integer name", { upserts: rows("1,é 2,榆") });
    expect(await db.read("narrow")).toEqual(rows("1,é 2,榆"));
  });

  test("keys that differ by a trailing space collide", async () => {
    const delivery = db.deliver("spaces", "id", { upserts: [["abc"], ["abc "]] });
    await expect(delivery).rejects.toThrow(/(?=.*id="abc").*id="abc "/);
  });

  test("a decimal grows on either side of its point in our own table", async () => {
    const upserts = rows("1,0.5 2,0.123456789012345 3,12345678901234567890123");
    for (const row of upserts) await db.deliver("growing", "id:integer n:decimal", { upserts: [row], owned: true });
    expect((await db.read("growing")).map(([id, n]) => [id, n.replace(/\.?0+$/, "")])).toEqual(upserts);
  });
});
