// iTop deletes and unlinks what depends on an object. So a delete is simulated first, and those objects are copied.

import { counted } from "../../base/index.js";
import type { JsonObject } from "../../rows/index.js";
import { isJsonObject } from "../../rows/index.js";
import { refused } from "../listed.js";
import type { StepOutcome, StepTurn } from "../steps.js";
import type { Client, ItopObject, Result } from "./client.js";
import type { Itop } from "./settings.js";

/** In a deletion's plan, higher codes are of the objects that depend on the one that was named. */
const OWN_ISSUE = 1;
const AUTO_UPDATE = 5;
const COPIES_AT_A_TIME = 100;

const classesOf = (objects: readonly ItopObject[]) => [...new Set(objects.map((each) => each.class))];

function refusal(trial: Result, objects: readonly ItopObject[]): StepOutcome {
  const list = classesOf(objects)
    .slice(0, 5)
    .map((name) => `${counted(objects.filter((each) => each.class === name).length, "object")} of ${name}`)
    .join(" and ");
  const reason =
    trial.code === 0
      ? `iTop would also delete or change ${list}. To allow that, list the class under cascades in destinationConfig`
      : `iTop won't delete it because of ${list}. Delete or move those first, or use soft_delete`;
  return { state: "refused", reason, early: true };
}

/** A list is of other objects, which either stay or are copied themselves. */
const copyOf = ({ id, fields }: ItopObject): JsonObject => ({
  id,
  ...Object.fromEntries(
    Object.entries(fields).filter(([, value]) => !Array.isArray(value) || !value.some(isJsonObject)),
  ),
});

/** Gives a class whose objects the user may not read. */
async function copy(client: Client, { config }: Itop, objects: readonly ItopObject[], { keepCascaded }: StepTurn) {
  const get = (type: string, some: readonly ItopObject[], fields: string) =>
    client.get(type, `SELECT ${type} WHERE id IN (${some.map(({ id }) => id).join(",")})`, [fields]);
  for (const table of classesOf(objects)) {
    for (const action of ["deleted", "changed"] as const) {
      const left = objects.filter(
        (each) => each.class === table && (each.code === AUTO_UPDATE) === (action === "changed"),
      );
      while (left.length > 0) {
        const some = left.splice(0, COPIES_AT_A_TIME);
        const found = await get(table, some, "*");
        if (found.length < some.length) return table;
        const own = table === config.datamodel || classesOf(await get(config.datamodel, some, "id")).includes(table);
        await keepCascaded?.({ table, action, own }, found.map(copyOf));
      }
    }
  }
  return undefined;
}

export async function removeObject(
  client: Client,
  itop: Itop,
  operation: JsonObject & { key: string },
  turn: StepTurn,
): Promise<Result | StepOutcome> {
  const trial = await client.ask({ ...operation, simulate: true });
  const others = trial.objects.filter(({ id, code }) => id !== operation.key || code > OWN_ISSUE);
  const unwanted = others.filter((each) => trial.code !== 0 || !itop.config.cascades.includes(each.class));
  if (unwanted.length > 0) return refusal(trial, unwanted);
  if (trial.code !== 0) return trial;
  const unread = turn.keepCascaded && (await copy(client, itop, others, turn));
  if (unread)
    return refused(`objects of ${unread} would go or change with it, and can't be copied. Let the user read them`);
  return client.write(operation, turn);
}
