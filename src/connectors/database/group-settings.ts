// What a group, or one of its tables, may say in sourceConfig and destinationConfig.

import * as z from "zod";
import { tableNameParts } from "../../base/index.js";
import { destinationSettings, filled, MARKS_FULLY } from "./settings.js";
import { sourceSettings } from "./source.js";

export const groupSourceSettings = z.strictObject({
  readThroughPolicies: sourceSettings.shape.readThroughPolicies,
  read: sourceSettings.shape.read,
});

const { table, uniqueColumns: _address, unique_columns: _former, ...shared } = destinationSettings.shape;

const isTableName = (name: string) => {
  try {
    return tableNameParts(name).length > 0;
  } catch {
    return false;
  }
};

export const groupDestinationSettings = z
  .strictObject({
    schema: filled
      .optional()
      .describe(
        "The schema to write to. Default: each table's own, with the destination's default schema for public and dbo",
      ),
    table: table
      .refine(isTableName, 'must be table or schema.table, with a part that holds a dot in "double quotes"')
      .optional()
      .describe("For one table: its name in the destination"),
    ...shared,
  })
  .refine(...MARKS_FULLY);
