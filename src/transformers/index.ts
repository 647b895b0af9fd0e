import type { ZodType } from "zod";
import { columnTransformers } from "./columns.js";
import type { Transformer } from "./stage.js";

export const transformers: Record<string, Transformer> = {
  ...columnTransformers,
};

export const transformerSchemas: Record<string, ZodType> = Object.fromEntries(
  Object.entries(transformers).map(([name, { schema }]) => [name, schema]),
);
