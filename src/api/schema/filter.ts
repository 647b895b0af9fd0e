import type { ArgBuilder } from "@pothos/core";
import type { SideFilters } from "../../history/index.js";
import type { RowFilter } from "../../rows/index.js";
import { builder, describedEnum, type Types } from "./builder.js";

// Its members are those of a filter in JSON, so it needs no translation.
const reference = builder.inputRef<object>("RowFilter");

reference.implement({
  description:
    "A column with its tests, all of which must hold, or a combination of filters. Values compare exactly, by the column's type. NULL fails every test but `isNull`, and so passes its `not`.",
  fields: (t) => {
    const value = (description: string) => t.field({ type: "JSON", description });
    return {
      column: t.string({ description: "The column's name, now or before it was renamed." }),
      eq: value("Equal to this. To find NULL, use `isNull`."),
      in: t.field({ type: ["JSON"], description: "Equal to one of these." }),
      lt: value("Less than this."),
      lte: value("At most this."),
      gt: value("Greater than this."),
      gte: value("At least this."),
      contains: t.string({ description: "Text, in any case." }),
      startsWith: t.string({ description: "Text, in this very case." }),
      isNull: t.boolean({ description: "Whether it is NULL." }),
      and: t.field({ type: [reference], description: "All of these." }),
      or: t.field({ type: [reference], description: "Any of these." }),
      not: t.field({ type: reference, description: "Whatever this doesn't match." }),
    };
  },
});

type Given = object | null | undefined;

export const filterArg = (arg: ArgBuilder<Types>, description: string) => arg({ type: reference, description });

export const rowFilter = (given: Given) => (given ?? undefined) as RowFilter | undefined;

export function sideFilterArgs(arg: ArgBuilder<Types>) {
  return {
    whereBefore: filterArg(arg, "Only changes whose `before` matches. An ADD has none."),
    whereAfter: filterArg(arg, "Only changes whose `after` matches. A DELETE has none."),
  };
}

export function sideFilters({ whereBefore, whereAfter }: { whereBefore?: Given; whereAfter?: Given }): SideFilters {
  return { whereBefore: rowFilter(whereBefore), whereAfter: rowFilter(whereAfter) };
}

const SideType = describedEnum("Side", "Whose rows are meant.", {
  SOURCE: "What the source had.",
  DESTINATION: "What the destination had: without held and withheld changes, and with restores.",
});

export const sideArg = (arg: ArgBuilder<Types>) =>
  arg({ type: SideType, defaultValue: "SOURCE", description: "Whose rows." });
