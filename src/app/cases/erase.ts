import * as z from "zod";
import { erasableInStore, eraseByKey, readmitByKey } from "../erase.js";
import { count, flag, text, texts } from "./inputs.js";
import { defineCase, seesWhole } from "./use-case.js";

const row = z.object({ pipeline: text, key: text });
const erasing = row.extend({ reason: text, keepDestination: flag, related: flag, notThrough: texts.optional() });

/** What the store has of a key, for a person to agree to. */
export const askErasable = defineCase(
  { name: "erasable", needs: "ADMINISTER", kind: "wait", input: erasing },
  async (call, { pipeline: name, key, ...request }) => {
    const { pipeline, found } = await erasableInStore(call, name, { ...request, key: { text: key } });
    return { found, hasDestination: pipeline.config?.destination !== undefined };
  },
);

const agreed = z.array(z.object({ pipeline: text, rows: count })).optional();

export const eraseKey = defineCase(
  { name: "erase", needs: "ADMINISTER", kind: "work", input: erasing.extend({ dryRun: flag, agreed }) },
  async (call, { pipeline: name, key, ...request }) => {
    const { pipeline, erasure } = await eraseByKey(call, name, { ...request, ...call.watching, key: { text: key } });
    if (erasure.cascades && !seesWhole(call, pipeline))
      erasure.cascades = erasure.cascades.map((cascade) => ({ ...cascade, table: "another table" }));
    return { erasure, inGroup: pipeline.group !== null };
  },
);

export const readmitKey = defineCase(
  { name: "readmit", needs: "ADMINISTER", kind: "work", input: row },
  async (call, { pipeline, key }) => {
    await readmitByKey(call, pipeline, { ...call.watching, key: { text: key } });
  },
);
