import * as z from "zod";
import { findSnapshot } from "../../history/index.js";
import { retainedGroupSnapshots } from "../../runs/index.js";
import { labelSnapshot } from "../retention.js";
import { count, text } from "./inputs.js";
import { defineCase } from "./use-case.js";

const input = z.object({ pipeline: text, number: count, label: text.nullable() });

/** A null label unpins. */
export const setLabel = defineCase(
  { name: "pin", needs: "OPERATE", kind: "work", input },
  async (call, { pipeline, number, label }) => {
    const { sql } = call.store;
    const { id, isGroup } = await labelSnapshot(call, pipeline, number, label);
    const purged = isGroup
      ? (await retainedGroupSnapshots(sql, id, { before: number + 1, limit: 1 }))[0]?.number !== number
      : !(await findSnapshot(sql, id, { number }));
    return { isGroup, purged };
  },
);
