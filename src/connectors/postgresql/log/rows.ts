// The rows and the cells of the keys that the log gave, as the reading session's snapshot has them.

import type { Row } from "../../../rows/index.js";
import { parsedBatches } from "../../batches.js";
import type { Relation, SqlColumn } from "../../database/relations.js";
import type { Changes } from "../../tracking.js";
import type { Client } from "../client.js";
import { literal } from "../connect.js";
import { quote } from "../dialect.js";
import { copied } from "../reading.js";
import { selectFrom } from "../select.js";
import type { OwnStyle } from "../styles.js";
import type { KeyColumn } from "./catalog.js";

type Part = KeyColumn & SqlColumn;

function keysAsRelation(parts: Part[], keys: ReadonlySet<string>): Relation {
  const rows = [...keys].map((key) => key.split("\0"));
  const array = (at: number) => `{${rows.map((row) => `"${row[at]?.replace(/["\\]/g, "\\$&")}"`)}}`;
  const arrays = parts.map((_, at) => `${literal(array(at))}::text[]`);
  const list = parts.map(({ name, native }, at) => `k${at}::${native} AS ${quote(name)}`);
  return { sql: `(SELECT ${list} FROM unnest(${arrays}) AS k (${parts.map((_, at) => `k${at}`)}))`, columns: parts };
}

export interface Selecting {
  client: Client;
  relation: Relation;
  /** What the read of every row is limited by. */
  within: string | undefined;
  styles: OwnStyle[];
}

export function changesOf(
  { client, relation, within, styles }: Selecting,
  key: readonly KeyColumn[],
  keys: ReadonlySet<string>,
): Changes {
  const parts = key.flatMap((part) =>
    relation.columns.filter(({ name }) => name === part.name).map((column) => ({ ...column, ...part })),
  );
  const select = async (from: Relation, where?: string) =>
    copied(client, await selectFrom(client.ask, from, where, styles));

  async function* candidates() {
    if (keys.size === 0) return;
    // One statement for all, since two spellings of a key find the same row.
    const same = parts.map(
      ({ name, native, operators }) => `q.${quote(name)}::${native} OPERATOR(${operators}.=) k.${quote(name)}`,
    );
    const found = `EXISTS (SELECT FROM ${keysAsRelation(parts, keys).sql} AS k WHERE ${same.join(" AND ")})`;
    // A row costs a page or two by its index, which the default prices take for more than they are.
    await client.ask("SET LOCAL random_page_cost = 1; SET LOCAL jit = off");
    yield* (await select(relation, within ? `${within} AND ${found}` : found)).batches;
  }

  async function* cells(): AsyncGenerator<Row[]> {
    if (keys.size === 0) return;
    const read = await select(keysAsRelation(parts, keys));
    yield* parsedBatches({ ...read, place: "the log's keys", columns: [], close: async () => {} });
  }

  return { candidates, absent: { kind: "keys", columns: parts.map(({ name }) => name), keys: cells } };
}
