// A relation is written as a query, and read back as an id. So a plan asks which id each query stands for.

import type { Cell } from "../../rows/index.js";
import { oqlText, parseRelation, type Relation } from "../../transformers/index.js";
import type { Respell } from "../types.js";
import { type Client, openClient } from "./client.js";
import type { Settings } from "./settings.js";

const VALUES_AT_A_TIME = 200;
const MOST_REMEMBERED = 100_000;

/** Whatever iTop's collation may take for one value. */
const folded = (text: string) => text.normalize("NFD").replace(/\p{M}/gu, "").trimEnd().toLowerCase();

/** Settles in one request the relations of one kind whose value is in exactly one object, just as it is spelt. */
async function resolveAlike(client: Client, alike: [string, Relation][], ids: Map<string, Cell>): Promise<void> {
  const { type, field } = alike[0]?.[1] ?? { type: "", field: "" };
  const values = alike.map(([, { value }]) => oqlText(value));
  const objects = await client.get(type, `SELECT ${type} WHERE ${field} IN (${values.join(",")})`, [field]);
  const held = objects.map(({ id, fields }) => ({
    id,
    value: String(fields[field]),
    folded: folded(String(fields[field])),
  }));
  for (const [query, { value }] of alike) {
    const wanted = folded(value);
    const [only, ...others] = held.filter((each) => each.folded === wanted);
    if (only?.value === value && others.length === 0) ids.set(query, only.id);
  }
}

export function relationRespeller(settings: Settings, signal: AbortSignal, { changing = false } = {}): Respell {
  const ids = new Map<string, Cell>();
  return async (cells) => {
    if (ids.size > MOST_REMEMBERED) ids.clear();
    const relations = cells.flatMap((cell): [string, Relation][] => {
      const relation = ids.has(cell) ? undefined : parseRelation(cell);
      return relation ? [[cell, relation]] : [];
    });
    const found = new Map(cells.flatMap((cell) => (ids.has(cell) ? [[cell, ids.get(cell) ?? null] as const] : [])));
    if (relations.length > 0) {
      const client = openClient({ ...settings, skip_credentials_verification: true }, signal);
      try {
        const kindOf = ({ type, field }: Relation) => `${type} ${field}`;
        const equalities = relations.filter(([, { operator }]) => operator === "=");
        for (const kind of new Set(equalities.map(([, relation]) => kindOf(relation)))) {
          const alike = equalities.filter(([, relation]) => kindOf(relation) === kind);
          while (alike.length > 0) await resolveAlike(client, alike.splice(0, VALUES_AT_A_TIME), found);
        }
        for (const [query, { type }] of relations.filter(([query]) => !found.has(query))) {
          const [only, ...others] = await client.get(type, query, ["id"]);
          found.set(query, only && others.length === 0 ? only.id : null);
        }
      } finally {
        await client.close();
      }
    }
    // An object that isn't there yet may be created by the same delivery.
    for (const [query, id] of found) if (id !== null || !changing) ids.set(query, id);
    return cells.map((cell) => found.get(cell) ?? null);
  };
}
