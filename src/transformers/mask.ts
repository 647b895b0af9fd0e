import { createHmac, createSecretKey } from "node:crypto";
import * as z from "zod";
import { textOutput } from "./cells.js";
import { name, names, oneOf, text } from "./settings.js";
import { described, fieldOf, type Stage, type TracedColumn, transformer, withColumns } from "./stage.js";

const targets = z
  .strictObject({ inField: name.optional(), inFields: names.optional(), outField: name.optional() })
  .refine(...oneOf("inField", "inFields"))
  .refine((config) => !(config.inFields && config.outField), "inFields are masked in place: leave out outField");

function masked(config: z.output<typeof targets>, columns: TracedColumn[], mask: (value: string) => string): Stage {
  const outputs = (config.inFields ?? [config.inField ?? ""]).map((column) => {
    const field = fieldOf(columns, column, config.inFields ? "inFields" : "inField");
    return textOutput(field, { name: config.outField ?? column, type: "text" }, mask);
  });
  return withColumns(columns, outputs);
}

const redact = transformer(
  targets.safeExtend({ replacement: text.default("***"), keepLast: z.int().min(0).default(0) }),
  (config, columns) =>
    masked(config, columns, (value) => {
      const characters = config.keepLast > 0 ? [...value] : [];
      // A short value would be shown whole.
      return (
        config.replacement + (characters.length > config.keepLast ? characters.slice(-config.keepLast).join("") : "")
      );
    }),
);

const hmac = transformer(targets.safeExtend({ secret: z.string().min(1) }), (config, columns) => {
  const key = createSecretKey(config.secret, "utf8");
  return masked(config, columns, (value) => createHmac("sha256", key).update(value).digest("hex"));
});

export const maskTransformers = {
  "mask.redact": described(
    "Replaces the value of `inField`, or of each of `inFields`. It keeps the last characters of a value that is longer than `keepLast`. Changes to the hidden part go unseen.",
    redact,
  ),
  "mask.hmac": described(
    "The HMAC-SHA-256, in hex, of `inField`, or of each of `inFields`. Changes are still seen, and the column can be a key. A new secret changes every row.",
    hmac,
  ),
};
