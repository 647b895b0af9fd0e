import mssql from "mssql";
import type { Row } from "../../rows/index.js";
import type { Field } from "../database/relations.js";
import type { Session } from "../database/types.js";
import type { Client } from "./client.js";
import { dialect, isNarrow, sameText } from "./dialect.js";
import { castable } from "./values.js";

/** Collations whose characters can take several bytes each. */
const MULTIBYTE = /UTF8|^(Chinese|Japanese|Korean)/i;

interface StageColumn {
  name: string;
  definition: string;
  /** The bulk load's type must be the column's own. */
  type: mssql.ISqlType;
  /** The position of its field. */
  at: number;
  value(cell: string): string | number | Buffer | null;
}

function stageColumns(field: Field, at: number): StageColumn[] {
  const name = field.staged;
  const { type } = field.column.capacity;
  if (type === "binary") {
    return [
      {
        name,
        at,
        definition: "varbinary(max)",
        type: mssql.VarBinary(mssql.MAX),
        value: (cell) => Buffer.from(cell, "base64"),
      },
    ];
  }
  const definition = "nvarchar(max) COLLATE DATABASE_DEFAULT";
  // The field's column may be widened between batches, so its type is looked up for each.
  const text: StageColumn = {
    name,
    at,
    definition,
    type: mssql.NVarChar(mssql.MAX),
    value: castable(field.column) ?? String,
  };
  if (type !== "float") return [text];
  // The text stays beside the number, in case the column has to become text.
  return [text, { name: `${name}_float`, at, definition: "float", type: mssql.Float(), value: Number }];
}

export function staging(client: Client): Pick<Session, "createStage" | "load" | "findAltered"> {
  const created = new Map<string, StageColumn[]>();
  return {
    async createStage(stage, fields) {
      const columns = fields.flatMap(stageColumns);
      created.set(stage, columns);
      await client.run(
        dialect.createTemporary(
          stage,
          columns.map(({ name, definition }) => `${name} ${definition} NULL`),
        ),
      );
    },
    load(stage, fields, rows: Row[]) {
      const current = fields.flatMap(stageColumns);
      const columns = (created.get(stage) ?? []).map(
        (column) => current.find(({ name }) => name === column.name) ?? { ...column, value: () => null },
      );
      const table = new mssql.Table(stage);
      for (const { name, type } of columns) table.columns.add(name, type, { nullable: true });
      for (const row of rows) {
        table.rows.add(...columns.map(({ at, value }) => (typeof row[at] === "string" ? value(row[at]) : null)));
      }
      return { done: client.bulk(table) };
    },
    async findAltered(stage, fields, keys) {
      for (const field of fields.filter(({ column }) => isNarrow(column))) {
        const { capacity, collation = "" } = field.column;
        const stored = dialect.staged("s", field);
        const tooLong =
          capacity.length && MULTIBYTE.test(collation) ? ` OR DATALENGTH(${stored}) > ${capacity.length}` : "";
        const key = keys.map(({ staged }) => dialect.asText(`s.${staged}`)).join(", ");
        const [found] = await client.run(
          dialect.selectFirst(
            1,
            `${key} FROM ${stage} AS s WHERE NOT (${sameText(stored, `s.${field.staged}`)})${tooLong}`,
          ),
        );
        if (found) return { field, key: found };
      }
      return undefined;
    },
  };
}
