import { hash } from "node:crypto";
import * as z from "zod";
import type { Cell, Row } from "../rows/index.js";
import { textOutput, textReaders } from "./cells.js";
import { OQL_NAME, relationQuery } from "./oql.js";
import { firstSightings } from "./seen.js";
import { name, names, text } from "./settings.js";
import { described, fieldOf, refuseRepeats, transformer, withColumn, withColumns } from "./stage.js";

/** The same as V1's, so that organizations that it made are recognised. */
function codeOf(levels: readonly (Cell | undefined)[]): string {
  return hash("sha1", levels.flatMap((level) => level?.toLowerCase() ?? []).join("-"));
}

const orgcode = transformer(
  z.strictObject({ inFields: names, outField: name, toplevel: text.nullish() }),
  ({ inFields, outField, toplevel }, columns) => {
    const read = textReaders(columns, inFields, "inFields");
    return withColumn(columns, { name: outField, type: "text" }, (row) => codeOf([toplevel, ...read(row)]));
  },
);

const orgtree = transformer(
  z.strictObject({
    treeFields: names,
    toplevel: text,
    name_field: name.default("name"),
    path_field: name.default("orgpath"),
    code_field: name.default("code"),
    parent_field: name.default("parent_code"),
  }),
  (config, columns) => {
    const read = textReaders(columns, config.treeFields, "treeFields");
    const outputs = [config.name_field, config.path_field, config.code_field, config.parent_field, "status"];
    refuseRepeats(outputs);
    const isNew = firstSightings();
    /** Parents come before their children. */
    function organizations(row: Row): Row[] {
      const levels = [config.toplevel, ...read(row).map((level) => (level?.trim() ? level : "-"))];
      return levels.flatMap((level, at) => {
        const path = levels.slice(0, at + 1);
        // Spellings that differ only by case have one code, and so are one organization.
        if (!isNew(JSON.stringify(path).toLowerCase())) return [];
        return [
          [level, ["Top", ...path].join("->"), codeOf(path), at === 0 ? null : codeOf(path.slice(0, -1)), "active"],
        ];
      });
    }
    return {
      columns: outputs.map((output) => ({ name: output, type: "text" })),
      apply: (rows) => rows.flatMap(organizations),
    };
  },
);

const oqlName = z
  .string()
  .regex(OQL_NAME, "must be the code of a class or an attribute, such as Organization or org_id");

const relations = transformer(
  z.strictObject({
    field_relations: z
      .array(
        z.strictObject({
          source_field: name,
          source_comparison_field: name,
          foreign_class_type: oqlName,
          foreign_comparison_field: oqlName,
          use_like_operator: z.boolean().default(false),
        }),
      )
      .min(1),
  }),
  (config, columns) =>
    withColumns(
      columns,
      config.field_relations.map((each) => {
        const { foreign_class_type: type, foreign_comparison_field: field } = each;
        const operator = each.use_like_operator ? "LIKE" : "=";
        return textOutput(
          fieldOf(columns, each.source_comparison_field, "source_comparison_field"),
          { name: each.source_field, type: "text" },
          (value) => (value === "" ? null : relationQuery({ type, field, operator, value })),
        );
      }),
    ),
);

export const itopTransformers = {
  "itop.orgcode": described(
    "The SHA-1, in hex, of `toplevel` and the values in lower case, joined by `-`. NULLs are left out.",
    orgcode,
  ),
  "itop.orgtree": described(
    "Replaces the rows with a root and each organization along their levels, parents first. A blank level is `-`, the path is `Top->toplevel->…`, codes are those of `itop.orgcode`, and `status` is `active`.",
    { ...orgtree, needsAllRows: true },
  ),
  "itop.relations": described(
    "For each entry, sets `source_field` to a lookup of the `foreign_class_type` whose `foreign_comparison_field` has the value in `source_comparison_field`. With `use_like_operator`, `%` and `_` are wildcards. NULL and empty text give NULL.",
    relations,
  ),
};
