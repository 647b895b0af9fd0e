import { quote, RowtrailError } from "../../base/index.js";
import type { JsonObject } from "../../rows/index.js";
import type { Client } from "./client.js";
import { type Itop, readColumns } from "./settings.js";

const OBJECTS_AT_A_TIME = 500;

/**
 * The objects that `oql_key` selects, each as its attributes and its `id`. iTop's own pages are ordered by names, which
 * may repeat and change, so they can skip an object. One list of all ids can't.
 */
export async function* objectPages(client: Client, itop: Itop): AsyncGenerator<JsonObject[]> {
  const { datamodel, oql_key } = itop.config;
  const fields = [...new Set([...readColumns(itop), ...(itop.soft ? [itop.soft.field] : [])])];
  const selected = async () =>
    new Map((await client.get(datamodel, oql_key, ["id"])).map((each) => [each.id, each.class]));
  const classes = await selected();
  const ids = [...classes.keys()].sort((a, b) => Number(a) - Number(b));
  // Asking for no object still checks the attributes.
  for (let at = 0; at < ids.length || at === 0; at += OBJECTS_AT_A_TIME) {
    const query = `SELECT ${datamodel} WHERE id IN (${ids.slice(at, at + OBJECTS_AT_A_TIME).join(",") || 0})`;
    const objects = (await client.get(datamodel, query, fields)).filter((each) => classes.get(each.id) === each.class);
    for (const { id } of objects) classes.delete(id);
    yield objects.sort((a, b) => Number(a.id) - Number(b.id)).map(({ id, fields }) => ({ ...fields, id }));
  }
  // The others were deleted meanwhile, or else aren't of this class.
  const stranger = classes.size > 0 && [...(await selected())].find(([id]) => classes.has(id));
  if (!stranger) return;
  const fault = `oql_key selects objects of the class ${quote(stranger[1])}, and datamodel is ${quote(datamodel)}`;
  throw new RowtrailError("BAD_CONFIG", `${fault}. Make them agree.`);
}

/** As in V1, any value but the active one takes an object out. */
export function isMarked({ soft }: Itop, object: JsonObject): boolean {
  return soft !== undefined && String(object[soft.field] ?? "") !== soft.active_value;
}
