// A row holds 8,060 bytes, and even a value that is moved out of it leaves 26 there. So a stage of text overflows at about
// 310 columns, where the table with its own types does not. A wide stage has those types, and is filled in parts.
import type { Row } from "../../rows/index.js";
import type { Field } from "../database/relations.js";
import type { Loader } from "../database/transfer.js";
import type { Client } from "./client.js";
import { sqlColumn } from "./columns.js";
import { dialect, isNarrow } from "./dialect.js";
import { staging } from "./stages.js";
import { asCellText } from "./values.js";
import { widen } from "./widen.js";

/** Leaves room for the key and the row's number. */
const MOST_FIELDS = 250;
const ANY_TEXT = "nvarchar(max) COLLATE DATABASE_DEFAULT";

const FLAGS = { nullable: true, hasDefault: false, generated: false, identity: false, selfReference: false };
const NUMBER: Field = {
  source: { name: "n", type: "integer" },
  index: -1,
  column: { ...sqlColumn("n", "bigint", null), ...FLAGS },
  staged: "n",
};

interface WideStage {
  fields: Field[];
  keys: Field[];
  parts: { name: string; fields: Field[] }[];
  rows: number;
  altered?: { field: Field; key: Row };
}

/** A field's column in a wide stage, where `dialect.staged` can read it as it would text, and its value in a part. */
function compact(field: Field): { name: string; type: string; value: string } {
  const { staged: name, column } = field;
  const { type, length = "max", opaque } = column.capacity;
  const value = `s.${name}`;
  if (opaque || type === "json") return { name, value, type: ANY_TEXT };
  if (type === "float") return { name: `${name}_float`, value: `${value}_float`, type: "float" };
  if (type === "binary") return { name, value, type: `varbinary(${length})` };
  if (type !== "text") return { name, value: dialect.staged("s", field), type: column.native };
  if (!isNarrow(column)) return { name, value, type: `nvarchar(${length}) COLLATE DATABASE_DEFAULT` };
  const collation = column.collation ?? "DATABASE_DEFAULT";
  return { name, value: dialect.staged("s", field), type: `varchar(${length}) COLLATE ${collation}` };
}

/** Keys stay text, as in any stage. */
function columnsOf(field: Field, keys: Field[]) {
  const own = compact(field);
  const { type } = field.column.capacity;
  if (!keys.includes(field)) return [own];
  if (type === "binary") return [{ ...own, type: "varbinary(max)" }];
  return [{ name: field.staged, value: `s.${field.staged}`, type: ANY_TEXT }, ...(type === "float" ? [own] : [])];
}

function createWide(stage: string, fields: Field[], keys: Field[]): string {
  const definitions = fields.flatMap((field) => columnsOf(field, keys)).map(({ name, type }) => `${name} ${type} NULL`);
  return dialect.createTemporary(stage, ["n bigint NOT NULL PRIMARY KEY", ...definitions]);
}

/** Makes the stage anew with one wider column, since Babelfish can't alter a temporary table. */
async function rebuild(client: Client, stage: string, { fields, keys }: WideStage, field: Field, native: string) {
  const { column } = field;
  const wider = { ...field, column: { ...column, ...sqlColumn(column.name, native, column.collation) } };
  const [before, after] = [compact(field), compact(wider)];
  const becomesText = wider.column.capacity.type === "text" && column.capacity.type !== "text";
  const held = column.capacity.type === "float" ? sqlColumn(column.name, "float", null) : column;
  const converted = becomesText ? asCellText(before.name, held) : before.name;
  const widened = fields.map((each) => (each === field ? wider : each));
  const names = ["n", ...widened.flatMap((each) => columnsOf(each, keys).map(({ name }) => name))];
  const values = names.map((name) => (name === after.name ? converted : name));
  for (const statement of [
    `SELECT * INTO ${stage}_old FROM ${stage}`,
    `DROP TABLE ${stage}`,
    createWide(stage, widened, keys),
    `INSERT INTO ${stage} (${names.join(", ")}) SELECT ${values.join(", ")} FROM ${stage}_old`,
    `DROP TABLE ${stage}_old`,
  ]) {
    await client.run(statement);
  }
}

/** Stages of any width. */
export function loader(client: Client): Loader {
  const narrow = staging(client);
  const wide = new Map<string, WideStage>();

  async function fill(stage: string, state: WideStage, fields: Field[], rows: Row[]): Promise<void> {
    const { keys, parts, rows: before } = state;
    state.rows += rows.length;
    for (const part of parts) {
      const all = [...keys, ...part.fields];
      const positions = all.map((field) => fields.indexOf(field));
      const sliced = rows.map((row, number) => [String(before + number), ...positions.map((at) => row[at] ?? null)]);
      await narrow.load(part.name, [NUMBER, ...all], sliced, () => "").done;
      // Once it is in its own type, there is no telling that a value has lost a character.
      state.altered ??= await narrow.findAltered?.(part.name, all, keys);
      if (state.altered) return;
      const isFirst = part === parts[0];
      const columns = (isFirst ? all : part.fields).flatMap((field) => columnsOf(field, keys));
      const number = dialect.staged("s", NUMBER);
      const names = columns.map(({ name }) => name).join(", ");
      const values = columns.map(({ value }) => value).join(", ");
      const assignments = columns.map(({ name, value }) => `${name} = ${value}`).join(", ");
      await client.run(
        isFirst
          ? `INSERT INTO ${stage} (n, ${names}) SELECT ${number}, ${values} FROM ${part.name} AS s`
          : dialect.update(stage, assignments, `${part.name} AS s`, `t.n = ${number}`),
      );
      await client.run(`DELETE FROM ${part.name}`);
    }
  }

  return {
    async createStage(stage, fields, keys = []) {
      if (fields.length <= MOST_FIELDS) return narrow.createStage(stage, fields);
      const others = fields.filter((field) => !keys.includes(field));
      const parts = Array.from({ length: Math.ceil(others.length / MOST_FIELDS) }, (_, at) => ({
        name: `${stage}_${at}`,
        fields: others.slice(at * MOST_FIELDS, (at + 1) * MOST_FIELDS),
      }));
      wide.set(stage, { fields, keys, parts, rows: 0 });
      for (const part of parts) await narrow.createStage(part.name, [NUMBER, ...keys, ...part.fields]);
      await client.run(createWide(stage, fields, keys));
    },
    load(stage, fields, rows, keyOf) {
      const state = wide.get(stage);
      if (!state) return narrow.load(stage, fields, rows, keyOf);
      return { done: state.altered ? Promise.resolve() : fill(stage, state, fields, rows) };
    },
    findAltered: async (stage, fields, keys) =>
      wide.has(stage) ? wide.get(stage)?.altered : narrow.findAltered?.(stage, fields, keys),
    async widen(table, field, native, stages, isKey) {
      await widen(client, table, field, native, stages, isKey);
      for (const [stage, state] of wide) {
        if (!isKey && stages.includes(stage)) await rebuild(client, stage, state, field, native);
      }
    },
  };
}
