// Rows reach the server in INSERT statements. LOAD DATA LOCAL would let the server choose which file it gets.
import { quote as quoted } from "../../base/index.js";
import { exactForm, type Row } from "../../rows/index.js";
import type { Field, Table, TableColumn } from "../database/relations.js";
import { causeOf, DatabaseError } from "../database/sessions.js";
import { temporaryColumn } from "../database/sql.js";
import { COPY_NUMBER } from "../database/target.js";
import type { Loader } from "../database/transfer.js";
import type { Client } from "./client.js";
import { dialect } from "./dialect.js";
import { indexOn } from "./indexes.js";
import { listOf, quote } from "./names.js";
import type { Transaction } from "./transaction.js";
import { cellWriter } from "./values.js";

const STATEMENT_BYTES = 1_000_000;
/** For the packet's own header. */
const SPARE_BYTES = 64;

/** The catalog spells some characters of a label as `?`, so labels are staged as text. */
const stagedType = ({ native }: TableColumn) =>
  native.startsWith("enum(") ? "varchar(255)" : native.startsWith("set(") ? "text" : native;

export const stageColumn = (name: string, like: TableColumn) =>
  temporaryColumn(name, { ...like, native: stagedType(like) });

function requireSendable({ packet }: Client, bytes: number, what: string): void {
  if (bytes + SPARE_BYTES <= packet) return;
  const needed = 2 ** Math.ceil(Math.log2(bytes + SPARE_BYTES));
  const fault = `${what} takes ${bytes} bytes to send, and the server's max_allowed_packet is ${packet}`;
  throw new DatabaseError("VALUE_DOES_NOT_FIT", `${fault}. Run SET GLOBAL max_allowed_packet = ${needed}.`);
}

/** Only the server knows what a character set lacks, or what its own types take. It names a staged column and a position. */
function withRowNamed(error: unknown, fields: Field[], keyAt: (position: number) => string): unknown {
  if (!(error instanceof DatabaseError) || error.code !== "VALUE_DOES_NOT_FIT") return error;
  const [, fault, name, position] = /^(.*) for column \S*?(\w+)['`] at row (\d+)$/.exec(causeOf(error.cause)) ?? [];
  const column = fields.find(({ staged }) => staged === name)?.column;
  if (!column) return error;
  const characters = column.collation?.replace(/_.*/, "") ?? "utf8mb4";
  const advice =
    characters === "utf8mb4" ? "Change the value in the source." : "Give the column the character set utf8mb4.";
  const type = characters === "utf8mb4" ? column.native : `${column.native} in ${characters}`;
  const message = `the column ${quoted(column.name)} (${type}) can't take the value of the row ${keyAt(Number(position) - 1)}: ${fault}. ${advice}`;
  return new DatabaseError("VALUE_DOES_NOT_FIT", message, { cause: error.cause });
}

async function load(client: Client, stage: string, fields: Field[], rows: Row[], keyOf: (row: Row) => string) {
  const isKeyless = fields.at(-1)?.staged === COPY_NUMBER;
  const writers = fields.map(({ column }) => {
    const write = cellWriter(column, client.literal);
    // Such rows are counted by their values, and MySQL tells 1.0 from 1 in a document.
    return isKeyless && column.capacity.doubles ? (cell: string) => write(exactForm("json", cell)) : write;
  });
  const start = `INSERT INTO ${stage} (${fields.map(({ staged }) => staged).join(", ")}) VALUES `;
  const most = Math.min(STATEMENT_BYTES, client.packet - SPARE_BYTES);
  let [first, bytes, tuples] = [0, start.length, [] as string[]];
  async function send(): Promise<void> {
    await client.ask(start + tuples.join(",")).catch((error) => {
      throw withRowNamed(error, fields, (position) => keyOf(rows[first + position] ?? []));
    });
    [first, bytes, tuples] = [first + tuples.length, start.length, []];
  }
  for (const row of rows) {
    const tuple = `(${writers.map((write, at) => (typeof row[at] === "string" ? write(row[at]) : "NULL")).join(",")})`;
    const size = Buffer.byteLength(tuple) + 1;
    if (start.length + size > most) requireSendable(client, start.length + size, `the row ${keyOf(row)}`);
    if (tuples.length > 0 && bytes + size > most) await send();
    tuples.push(tuple);
    bytes += size;
  }
  if (tuples.length > 0) await send();
}

export function loader(client: Client, { temporaries }: Transaction): Omit<Loader, "widen"> {
  return {
    async createStage(stage, fields, keys = []) {
      const definitions = fields.map(({ staged, column }) => stageColumn(staged, column));
      const joined = keys.filter(({ staged }) => staged !== COPY_NUMBER);
      const index = indexOn(joined.map(({ staged, column }) => ({ name: staged, type: stagedType(column) })));
      const sql = dialect.createTemporary(stage, index ? [...definitions, index] : definitions);
      await temporaries.create(
        sql,
        joined.map(({ staged }) => staged),
      );
    },
    load(stage, fields, rows, keyOf) {
      temporaries.written(stage);
      return { done: load(client, stage, fields, rows, keyOf) };
    },
    prepareJoins: (stage, columns) => temporaries.index(stage, columns),
  };
}

export async function insertIfAbsent(
  client: Client,
  { run }: Transaction,
  table: Table,
  columns: TableColumn[],
  row: string[],
) {
  const values = columns.map((column, at) => cellWriter(column, client.literal)(row[at] ?? ""));
  const names = columns.map(({ name }) => name);
  if ((await run(`SELECT 1 FROM ${table.sql} WHERE ${quote(names[0] ?? "")} = ${values[0]}`)).length > 0) return;
  const sql = `INSERT INTO ${table.sql} (${listOf(names)}) VALUES (${values.join(", ")})`;
  requireSendable(client, Buffer.byteLength(sql), "the diff document");
  await client.ask(sql);
}
