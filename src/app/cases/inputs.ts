// The parts that inputs share. Each takes a value as a command has it, and as JSON carries it.
import * as z from "zod";
import { RISKS } from "../../gate/index.js";
import { CHANGE_KINDS } from "../../rows/index.js";

export const text = z.string().refine((given) => !given.includes("\0"), "Leave out U+0000");
export const texts = z.array(text);
export const flag = z.boolean().optional();
export const count = z
  .int()
  .min(0)
  .max(2 ** 31 - 1);
/** Left out, it means all. */
export const limit = count.min(1).optional();
export const listing = z.object({ pipeline: text, limit });
export const side = z.enum(["SOURCE", "DESTINATION"]).optional();

const time = z
  .union([z.date(), z.string().pipe(z.coerce.date())])
  .refine((at) => at.getUTCFullYear() > 0 && at.getUTCFullYear() <= 10_000, "Give a time of the years 1 to 9999");

export const moment = z.union([count, time, z.object({ label: text })]);
export const period = { since: time.optional(), until: time.optional() };

export const changeFilters = { kind: z.array(z.enum(CHANGE_KINDS)).optional(), column: text.optional() };
export const sideFilters = { whereBefore: text.optional(), whereAfter: text.optional() };

export const selecting = {
  ...changeFilters,
  /** In a group. */
  table: text.optional(),
  key: texts.optional(),
  risk: z.array(z.enum(RISKS)).optional(),
  rule: texts.optional(),
  /** Rejected changes, instead of held ones. */
  withheld: flag,
};

type Given<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;
export type FilterOptions = Given<typeof changeFilters>;
export type SideOptions = Given<typeof sideFilters>;
export type SelectionOptions = Given<typeof selecting>;
