import { quote } from "../../base/index.js";
import { type Json, type JsonObject, type Row, stringifyJson } from "../../rows/index.js";
import { parseRelation } from "../../transformers/index.js";
import { DONE, indexRecords, refused } from "../listed.js";
import type { Action, Step, StepOutcome, StepTurn, StepWriter } from "../steps.js";
import type { WriteShape } from "../types.js";
import { openClient, type Result, refuseBadRequest, UNAUTHORIZED } from "./client.js";
import { isMarked, objectPages } from "./objects.js";
import { relationRespeller } from "./relations.js";
import { removeObject } from "./remove.js";
import { type Itop, writtenColumns } from "./settings.js";
import { heldValue, isNoObject, mayBeKey, sentValue } from "./values.js";

/** Shown in each object's history. */
const COMMENT = "Synchronized by Rowtrail";

function fieldsOf(itop: Itop, { columns }: WriteShape, { row }: Step): JsonObject {
  const written = [...writtenColumns(itop), itop.soft?.field];
  return Object.fromEntries(
    columns.flatMap((column, at) => {
      const cell = row[at] || null;
      const none = itop.config.foreign_key_columns.includes(column.name) ? "0" : null;
      return written.includes(column.name) ? [[column.name, cell === null ? none : sentValue(column, cell)]] : [];
    }),
  );
}

/** The first attribute whose value iTop would run as a query, though no relation made it. */
function strayQuery(itop: Itop, fields: JsonObject): string | undefined {
  return Object.keys(fields).find((name) => {
    const value = fields[name];
    if (typeof value !== "string" || !mayBeKey(itop, name) || parseRelation(value)) return false;
    return itop.config.foreign_key_columns.includes(name) ? !/^\d+$/.test(value) : /\bSELECT\b/.test(value);
  });
}

function outcomeOf(result: Result, action: Action): StepOutcome {
  if (result.code === 0) return DONE;
  // For a delete, this code may be about the objects that depend on the one.
  if (action !== "delete" || result.code !== UNAUTHORIZED || result.objects.length === 0) refuseBadRequest(result);
  return { state: "refused", reason: `iTop answered ${result.said}`, early: /No item found/.test(result.said) };
}

const text = (value: Json | undefined) =>
  typeof value === "string" ? value : value == null ? "" : stringifyJson(value);

export async function openWriter(itop: Itop, write: WriteShape & StepTurn): Promise<StepWriter> {
  const { config, soft } = itop;
  const client = openClient(itop.settings, write.signal);
  const types = new Map(write.columns.map(({ name, type }) => [name, type]));
  const listing = {
    pages: write.actions.length > 0 ? objectPages(client, itop) : [],
    valueIn: (object: JsonObject, name: string) => heldValue(itop, name, types.get(name), object[name]),
    isMarked: (object: JsonObject) => isMarked(itop, object),
  };
  const listed = await indexRecords(listing, write).catch(async (error: unknown) => {
    await client.close();
    throw error;
  });
  const idsOf = relationRespeller(itop.settings, write.signal, { changing: true });
  const about = { class: config.datamodel, comment: COMMENT };

  async function update(id: Json | undefined, fields: JsonObject): Promise<StepOutcome> {
    if (Object.keys(fields).length === 0) return DONE;
    const result = await client.write(
      { operation: "core/update", ...about, key: text(id), fields, output_fields: "id" },
      write,
    );
    return "state" in result ? result : outcomeOf(result, "update");
  }

  async function create(all: JsonObject): Promise<StepOutcome> {
    const fields = Object.fromEntries(Object.entries(all).filter(([, value]) => value !== null));
    const empty = Object.keys(all).filter((name) => all[name] === null);
    const result = await client.write(
      { operation: "core/create", ...about, fields, output_fields: ["id", ...empty].join() },
      write,
    );
    if ("state" in result) return result;
    const [made] = result.code === 0 ? result.objects : [];
    // An attribute may have a default and still allow none. If it can't be cleared, the read that follows says so.
    const filled = empty.filter(
      (name) => !config.skip_columns.includes(name) && !["", "0", "[]"].includes(text(made?.fields[name])),
    );
    if (made)
      await update(made.id, Object.fromEntries(filled.map((name) => [name, null]))).catch(() =>
        write.signal.throwIfAborted(),
      );
    return outcomeOf(result, "create");
  }

  async function remove(key: string): Promise<StepOutcome> {
    const result = await removeObject(client, itop, { operation: "core/delete", ...about, key }, write);
    return "state" in result ? result : outcomeOf(result, "delete");
  }

  /** An external key that helps to tell objects apart is listed as an id, whichever way it is written. */
  async function asListed(address: Row): Promise<Row> {
    const cells: Row = [];
    for (const [at, name] of write.key.entries()) {
      const cell = address[at] ?? null;
      const [id] = cell !== null && mayBeKey(itop, name) && parseRelation(cell) ? await idsOf([cell]) : [];
      cells.push(isNoObject(itop, name, cell) ? null : (id ?? cell));
    }
    return cells;
  }

  function writeStep(action: Action, step: Step): Promise<StepOutcome> | StepOutcome {
    const found = listed.find(action, step);
    if (!Array.isArray(found)) return found;
    const [object, ...others] = found;
    if (others.length > 0) return refused("iTop has several objects with these unique_columns");
    if (action === "delete")
      return soft ? update(object?.id, { [soft.field]: soft.inactive_value }) : remove(text(object?.id));
    const fields = fieldsOf(itop, write, step);
    const stray = strayQuery(itop, fields);
    if (stray !== undefined)
      return refused(
        `column ${quote(stray)} is an external key, and its value is no id. Look the object up with itop.relations`,
      );
    const active = soft && fields[soft.field] == null ? { [soft.field]: soft.active_value } : {};
    if (!object) return create({ ...fields, ...active });
    const revives = (name: string) => name === soft?.field && isMarked(itop, object);
    const changed = Object.entries({ ...fields, ...active }).filter(
      ([name, value]) => text(value) !== text(object[name]) && (revives(name) || !config.skip_columns.includes(name)),
    );
    return update(object.id, Object.fromEntries(changed));
  }

  return {
    async write(action, [given]) {
      if (!given) return [];
      const { address, former } = given;
      const step = { ...given, address: await asListed(address), former: former && (await asListed(former)) };
      const outcome = await writeStep(action, step);
      if (outcome.state !== "refused") listed.wrote(action, step);
      return [outcome];
    },
    close: async () => void (await Promise.all([listed.close(), client.close()])),
  };
}
