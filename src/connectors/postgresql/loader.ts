import { quote as quoted } from "../../base/index.js";
import type { Row } from "../../rows/index.js";
import type { Field } from "../database/relations.js";
import type { Loader, Loading } from "../database/transfer.js";
import type { Client } from "./client.js";
import { copyText } from "./copy.js";
import { conversion, dialect, quote, travelsAs } from "./dialect.js";
import { explain, fieldOf } from "./errors.js";
import { withOurStyles } from "./styles.js";

function copyIn(
  client: Client,
  into: string,
  fields: Field[],
  rows: Row[],
  keyOf: (row: Row) => string,
  text = copyText(fields, rows),
): Loading {
  let onSent = () => {};
  const sent = new Promise<void>((resolve) => {
    onSent = resolve;
  });
  const done = client.copyIn(`COPY ${into}`, text, onSent).catch((error: unknown) => {
    const [, line, name] = /COPY .*?, line (\d+)(?:, column (.*?): )?/.exec(fieldOf(error, "where") ?? "") ?? [];
    const row = rows[Number(line) - 1];
    const column = fields.find((field) => field.staged === name)?.column.name ?? name;
    const subject =
      column === undefined ? "the table can't take" : `the column ${quoted(column)} can't take the value of`;
    throw explain(error, row && `${subject} the row ${keyOf(row)}: `);
  });
  return { sent, done };
}

export function loader(client: Client): Loader {
  const { ask } = client;
  return {
    async createStage(name, fields) {
      const definitions = fields.map(
        ({ staged, column }) =>
          `${staged} ${travelsAs(column)}${column.collation ? ` COLLATE ${column.collation}` : ""}`,
      );
      await ask(dialect.createTemporary(name, definitions));
    },
    load: (stage, fields, rows, keyOf) => copyIn(client, `${stage} FROM STDIN`, fields, rows, keyOf),
    loadNew(table, fields, rows, keyOf) {
      const text = copyText(fields, rows);
      return () => copyIn(client, `${table} FROM STDIN (FREEZE)`, fields, rows, keyOf, text);
    },
    async prepareJoins(stage, columns, indexed) {
      if (indexed) await ask(`CREATE INDEX ON ${stage} (${columns.join(", ")})`);
      await ask(`ANALYZE ${stage} (${columns.join(", ")})`);
    },
    async widen(table, { source, column, staged }, native, stages, isKey) {
      const exact = isKey && source.type !== "text";
      const places = [[table.sql, quote(column.name)], ...stages.map((stage) => [stage, staged])];
      for (const [place, name = ""] of places) {
        const using = conversion(name, column, native, exact);
        await withOurStyles(ask, () => ask(`ALTER TABLE ${place} ALTER COLUMN ${name} TYPE ${native} USING ${using}`));
      }
    },
  };
}
