import * as z from "zod";

export const name = z
  .string()
  .min(1)
  .max(200)
  .refine((text) => !/\p{Cc}|^\s|\s$/u.test(text), "can't have control characters, or spaces at its ends");

export const columnName = z.string().min(1);

export const columnNames = z
  .array(columnName)
  .refine((names) => new Set(names).size === names.length, "names a column twice");

export const httpUrl = z
  .string()
  .refine(
    (text) => /^https?:\/\//i.test(text) && URL.canParse(text),
    "must be a URL that starts with https:// or http://",
  );

function isTimeZone(timeZone: string): boolean {
  try {
    // The first use of Intl loads its data, which the usual zone doesn't need.
    return timeZone === "UTC" || Boolean(new Intl.DateTimeFormat("en-US", { timeZone }));
  } catch {
    return false;
  }
}

export const timezone = z
  .string()
  .refine(isTimeZone, "must be an IANA time zone, such as Europe/Stockholm or UTC")
  .default("UTC")
  .describe("An IANA name, such as Europe/Stockholm.");

/** A refinement of a list: complains at each item that repeats an earlier item's `key`. */
export function uniqueBy<Key extends string>(key: Key, message: string) {
  return (items: Record<Key, string>[], context: z.RefinementCtx): void => {
    const seen = new Set<string>();
    items.forEach((item, index) => {
      if (seen.has(item[key])) context.addIssue({ code: "custom", path: [index, key], message });
      seen.add(item[key]);
    });
  };
}
