import { keyParts } from "../../rows/index.js";
import type { Db } from "../../store/index.js";

/** A shorter text may be in another table's row by chance, and a number always may. */
const DISTINCTIVE_LENGTH = 8;

/** A condition on `kept_rows`: copies of the key's row, and of other tables' rows that plainly refer to it. */
export function copiesOf(db: Db, pipelineId: number, key: string) {
  const [only = "", ...more] = keyParts(key);
  const cell = more.length === 0 && only.length >= DISTINCTIVE_LENGTH ? JSON.stringify(only) : null;
  return db`pipeline_id = ${pipelineId} and (key = ${key} or (key is null and strpos(data, ${cell}::text) > 0))`;
}
