import * as z from "zod";
import { CHECKS, type GatePolicy, type Threshold } from "../gate/index.js";
import { CHANGE_KINDS, ExactNumber, shortestDecimal } from "../rows/index.js";
import { columnNames, name, uniqueBy } from "./parts.js";

function threshold(requirement: string, accepts: (threshold: Threshold) => boolean) {
  return z.union([z.number(), z.string(), z.instanceof(ExactNumber)]).transform((written, context): Threshold => {
    const text = String(written).trim();
    const percent = text.endsWith("%");
    const value = shortestDecimal(text.replace(/ ?%$/, ""));
    if (value !== undefined && !value.startsWith("-") && accepts({ value, percent })) return { value, percent };
    context.addIssue(requirement);
    return z.NEVER;
  });
}

const limit = threshold(
  "must be a whole number of rows, such as 50, or a share, such as 10%",
  ({ value, percent }) => percent || !value.includes("."),
);

const rule = z
  .strictObject({
    name: name.describe("Shown with the changes that it catches."),
    action: z.enum(["hold", "approve"]).describe("What becomes of a change that meets all its conditions."),
    kinds: z.array(z.enum(CHANGE_KINDS)).min(1).optional().describe("The change is one of these. Default: any kind."),
    columns: columnNames.min(1).optional().describe("At least one of these columns changed."),
    onlyColumns: columnNames.min(1).optional().describe("No column outside these changed."),
    changedByMoreThan: threshold("must be an amount, such as 500, or a share, such as 20%", () => true)
      .optional()
      .describe("A number moved by more than this amount (`500`) or share (`20%`)."),
  })
  .superRefine(({ kinds, columns, onlyColumns, changedByMoreThan }, context) => {
    if (changedByMoreThan && kinds && !kinds.includes("UPDATE")) {
      context.addIssue("can never match: changedByMoreThan is about updates, so add UPDATE to kinds");
    }
    if (columns && onlyColumns && !columns.some((column) => onlyColumns.includes(column))) {
      context.addIssue("can never match: columns and onlyColumns have no column in common");
    }
  });

const rules = z
  .array(rule)
  .superRefine(uniqueBy("name", "is also an earlier rule's name. Give each rule its own"))
  .superRefine((list, context) => {
    const decided = new Set<string>();
    list.forEach(({ kinds = CHANGE_KINDS, columns, onlyColumns, changedByMoreThan }, index) => {
      if (kinds.every((kind) => decided.has(kind))) {
        const message = "can never match: earlier rules decide every change of its kinds. Move it up";
        context.addIssue({ code: "custom", path: [index], message });
      }
      if (!columns && !onlyColumns && !changedByMoreThan) for (const kind of kinds) decided.add(kind);
    });
  });

export const gateSchema: z.ZodType<GatePolicy> = z.strictObject({
  mode: z
    .enum(["auto", "manual", "off"])
    .default("auto")
    .describe("`manual` holds whatever no rule approves. `off` delivers everything."),
  maxDeletes: limit
    .optional()
    .describe(
      "Hold a run that deletes more: a count (`50`), or a share of the destination's rows (`5%`). Default: 10% from 10 deletes on, half from 3 on, and 25% over recent runs.",
    ),
  maxUpdates: limit
    .optional()
    .describe(
      "Hold a run that updates more: a count, or a share of the destination's rows. Default: 50%, from 100 updates on.",
    ),
  maxInserts: limit
    .optional()
    .describe("Hold a run that inserts more: a count, or a share of the destination's rows. Default: no limit."),
  exemptColumns: columnNames.default([]).describe("Columns that may lose their values, or the last digits of them."),
  exemptChecks: z.array(z.enum(CHECKS)).default([]).describe("Checks that never hold this pipeline."),
  rules: rules.default([]).describe("The first rule that matches a change decides it."),
  approvals: z
    .number()
    .int()
    .min(1)
    .max(10)
    .optional()
    .describe("How many different people must approve a held change. Default: 1."),
  requireComment: z
    .boolean()
    .optional()
    .describe("Whether each approval and rejection needs a comment. Default: false."),
});
