import type { Session } from "../database/types.js";
import type { OnWait } from "../waits.js";
import { describeTable, findTable, tableNames } from "./catalog.js";
import { openClient } from "./client.js";
import type { Server } from "./connection.js";
import { constraints } from "./constraints.js";
import { creationOf } from "./creation.js";
import { equalRows } from "./equal-rows.js";
import { insertIfAbsent, loader } from "./loader.js";
import { freeze } from "./moment.js";
import { parseName } from "./names.js";
import { reading } from "./reading.js";
import { references } from "./references.js";
import { rightsOf } from "./rights.js";
import { transactionOf } from "./transaction.js";
import { exact, rowHashOf } from "./values.js";
import { finishWidening, widen } from "./widen.js";

export async function connect(server: Server, mode: "read" | "write", onWait?: OnWait): Promise<Session> {
  const client = await openClient(server, mode, onWait);
  const [transaction, rights] = [transactionOf(client), rightsOf(client)];
  const creation = creationOf(client, transaction, rights);
  const { requireUndoable, ...referring } = references(client, rights, server.noHiddenKeys);
  const session: Session = {
    run: transaction.run,
    // A subquery can't write.
    runGuarded: transaction.run,
    async describe(name) {
      const found = await findTable(client, name);
      if (!found || (await creation.isAbandoned(found))) return null;
      // Those of the table under a view aren't listed either.
      return {
        ...(await describeTable(client, found)),
        hidesTriggers: found.isView || !(await rights.holds("TRIGGER", found)),
      };
    },
    nameForNew: creation.nameForNew,
    createTable: creation.createTable,
    missingSchema: creation.missingSchema,
    tableNames: () => tableNames(client),
    async requireRights(table, wanted, fields) {
      const id = parseName(table.sql, client.database);
      const hidesKeys = wanted.includes("DELETE") && (await rights.toSeeAll(id.schema));
      await rights.require(
        "this user lacks rights on the table",
        [wanted, id],
        [fields.length > 0 ? ["CREATE TEMPORARY TABLES"] : [], { schema: client.database }],
        [hidesKeys ? ["REFERENCES"] : [], { schema: id.schema }],
      );
    },
    async admit(table, inSteps = false) {
      await requireUndoable(table, inSteps);
      if (mode === "write") await finishWidening(client, transaction, table);
    },
    // It hashes the values, so another table with the same ones is as good as this. CHECKSUM TABLE can't leave rows out.
    fingerprint: async (table, { columns }) => ({
      server: "",
      table: "",
      definition: JSON.stringify(table.columns.map(({ name, native }) => [name, native])),
      rowHash: rowHashOf(columns),
    }),
    exact,
    lock: (name, confirm) => transaction.lock(`${client.database} ${name}`, confirm),
    tryLock: transaction.tryLock,
    attempt: transaction.attempt,
    // AUTO_INCREMENT moves past the ids that it is given.
    advanceSequences: async () => {},
    ...equalRows(client, transaction, referring),
    ...constraints(client, transaction, rights),
    ...referring,
    ...reading(client, transaction),
    ...loader(client, transaction),
    widen: (...request) => widen(client, transaction, request),
    insertIfAbsent: (table, columns, row) => insertIfAbsent(client, transaction, table, columns, row),
    commit: creation.commit,
    hasWritten: creation.hasWritten,
    rollback: transaction.rollback,
    async begin(listener) {
      client.tellWaits(listener);
      await client.ask("START TRANSACTION");
    },
    freeze: (wanted) =>
      freeze(server, client, rights, (held) => ({ ...session, ...reading(client, transaction, held) }), wanted),
    close: () => client.close(creation.undoing()),
  };
  return session;
}
