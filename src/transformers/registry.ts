import type { ZodType } from "zod";
import { columnTransformers } from "./columns.js";
import { frameTransformers } from "./frames.js";
import { itopTransformers } from "./itop.js";
import { maskTransformers } from "./mask.js";
import { miscTransformers } from "./misc.js";
import { nestedRowTransformers } from "./nested-rows.js";
import { numberTransformers } from "./numbers.js";
import { regexTransformers } from "./regex.js";
import type { Transformer } from "./stage.js";
import { stringTransformers } from "./strings.js";
import { structTransformers } from "./structs.js";

export const transformers: Record<string, Transformer> = {
  ...columnTransformers,
  ...frameTransformers,
  ...itopTransformers,
  ...maskTransformers,
  ...miscTransformers,
  ...numberTransformers,
  ...regexTransformers,
  ...stringTransformers,
  ...structTransformers,
  ...nestedRowTransformers,
};

export const transformerSchemas: Record<string, ZodType> = Object.fromEntries(
  Object.entries(transformers).map(([name, { schema }]) => [name, schema]),
);
