import * as z from "zod";
import { COLUMN_TYPES } from "../rows/index.js";
import { gateSchema } from "./gate.js";
import { notifySchema } from "./notify.js";
import { columnName, columnNames, name, timezone } from "./parts.js";
import { CONTINUOUS } from "./reading.js";

/** A part that is checked on its own, by a connector's or transformer's schema or so that one fault hides no other. */
const checkedApart = z.unknown().optional();

const places = z.int().min(0).max(100);
const steps = z.array(z.unknown()).default([]);

export const stepSchema = z.strictObject({ transformer: z.string(), config: checkedApart });

export const sourceSchema = z.strictObject({
  name: name.describe("What pipelines call it."),
  type: z.string().describe("The kind of system."),
  connection: checkedApart.describe("Where it is; the keys depend on the type."),
});

export const diffDestinationSchema = z.strictObject({
  name: name.describe("The name of an entry of sources."),
  type: z.string().optional().describe("That entry's type. If it is given, it must match."),
  config: checkedApart.describe("Where in it; the keys depend on its type."),
});

export const diffSchema = z.strictObject({
  destination: checkedApart.describe("Where each run's diff document is stored."),
  transformers: steps.describe("Shape the diff document's rows; they never affect the destination."),
  deletes: z.enum(["keys", "rows"]).default("keys").describe("What the document holds of a deleted row."),
  split: z.boolean().default(true).describe("Store several documents past 10,000 changes or 8 MB."),
});

const staging = z.strictObject({
  chunkSize: z
    .int()
    .min(1)
    .max(1_000_000)
    .default(5_000)
    .describe("How many rows are read and stored at a time. Fewer take less memory."),
  retention: z.int().min(1).max(1_000_000).default(10).describe("How many of the newest snapshots are kept."),
  keep: z
    .strictObject({
      daily: z.int().min(0).max(100_000).default(0).describe("How many days."),
      monthly: z.int().min(0).max(100_000).default(0).describe("How many months."),
      timezone,
    })
    .nullable()
    .default(null)
    .describe("Also keep the last snapshot of each of the newest days and months that have one."),
  historyDays: z
    .int()
    .min(1)
    .max(100_000)
    .nullable()
    .default(null)
    .describe("For how many days row history is kept. Default: for ever."),
});

export const syncSchema = z.strictObject({
  name: z
    .literal("")
    .or(name)
    .nullish()
    .describe("Its history is kept under this name. Default: from its sources and tables."),
  renamedFrom: name
    .optional()
    .describe("The pipeline's former name, whose history it takes over unless the new name has one."),
  source: name.describe("The name of an entry of sources."),
  sourceConfig: checkedApart.describe("What to read; the keys depend on the source's type."),
  destination: name.nullish().describe("The name of an entry of sources. Without one, only history is kept."),
  destinationConfig: checkedApart.describe("Where to write; the keys depend on the destination's type."),
  tables: checkedApart.describe("Makes this a group: the tables of a database, synced as one."),
  key: z
    .union([columnName, columnNames.min(1)])
    .optional()
    .describe("The column or columns that identify a row. Default: the unique columns, the primary key, or id."),
  columns: z
    .record(columnName, z.enum(COLUMN_TYPES))
    .default({})
    .describe("Types by column, in place of those that are read or inferred."),
  comparisonColumns: checkedApart.describe("The columns to compare, with V1 types. Default: all."),
  renamedColumns: z
    .record(columnName, columnName)
    .default({})
    .describe("Columns that the source has renamed, as {new_name: old_name}, so that their history goes on."),
  ignoreColumns: columnNames
    .default([])
    .describe("Columns that are stored and delivered, but whose changes alone make no update."),
  hashing: z
    .strictObject({
      trim: z.boolean().default(true).describe("Ignore spaces around text."),
      precision: z
        .union([places, z.record(columnName, places), z.null()])
        .default(null)
        .describe("Decimal places to compare, for all columns or by column. Default: exact."),
    })
    .prefault({})
    .describe("When two values count as equal."),
  staging: staging.prefault({}).describe("Chunks, and how long snapshots and history are kept."),
  reconcile: z
    .boolean()
    .default(false)
    .describe("Read the destination on every run, even if nothing shows a change there."),
  fullReadHours: z
    .number()
    .min(0)
    .max(100_000)
    .nullable()
    .default(24)
    .describe("After this many hours of reading only changes, a full read checks them. Null: never."),
  schedule: z
    .union(
      [
        z.strictObject({
          cron: z
            .string()
            .describe("Five fields, or six with seconds first. AWS's forms and Quartz's weekday numbers are refused."),
          timezone,
        }),
        z.literal(CONTINUOUS).transform((cron) => ({ cron, timezone: "UTC" })),
      ],
      'must be continuous, or a map such as {cron: "*/15 * * * *"}',
    )
    .optional()
    .describe("When a worker runs the pipeline: by a cron expression, or `continuous` with `read: log`."),
  notify: notifySchema
    .optional()
    .describe("A webhook to call when a run is held, fails or recovers, finds missed changes, or is overdue."),
  gate: gateSchema.prefault({}).describe("Which changes wait for a person."),
  sourceTransformers: steps.describe("Applied to the source's rows before they are stored."),
  destinationTransformers: steps.describe("Applied to the destination's rows before they are compared."),
  insertionTransformers: steps.describe("Applied to inserted and updated rows before they are written."),
  deletionTransformers: steps.describe("Applied to deleted rows before they are removed."),
  diff: diffSchema.prefault({}).describe("The diff document, which lists what a run delivered."),
});

const groupName = name.regex(
  /^[^."]*$/,
  "can't have a dot or a quotation mark, since its tables are named GROUP.TABLE",
);
const ofOneTable = (key: string) =>
  z.never(`is for one table. Write it in tables, as {table: NAME, ${key}: …}`).optional();
const ofTheGroup = z.never("is the same for all tables. Write it beside tables").optional();

export const groupSchema = syncSchema.extend({
  name: groupName.describe("The group's identity. Its tables are the pipelines NAME.TABLE."),
  renamedFrom: groupName.optional().describe("The group's former name, whose history it takes over."),
  tables: z
    .array(z.unknown())
    .min(1)
    .describe('Tables and patterns: `"*"`, `"sales.*"`, `"!tmp_*"`, or a map with settings.'),
  key: ofOneTable("key"),
  columns: ofOneTable("columns"),
  comparisonColumns: ofOneTable("comparisonColumns"),
});

export const groupTableSchema = syncSchema.omit({ name: true, tables: true }).extend({
  table: z.string().describe("A table or a pattern, which these settings are for."),
  renamedFrom: name
    .optional()
    .describe("The table's former name, or a pipeline whose history it takes over. Remove that pipeline from `sync`."),
  source: ofTheGroup,
  destination: ofTheGroup,
  schedule: ofTheGroup,
  notify: ofTheGroup,
});

export const rootSchema = z.strictObject({
  $schema: z.string().optional().describe("For editors."),
  version: z.literal("V1").describe("The format of this file."),
  sources: z.array(z.unknown()).min(1).describe("The systems that pipelines read and write."),
  sourcesFromEnv: z
    .string()
    .optional()
    .describe("In place of `sources`: an environment variable that holds them as a JSON array."),
  sync: z.array(z.unknown()).min(1).describe("The pipelines and groups, in the order that they run."),
  api: checkedApart.describe("Access to the API."),
});

/** Older spellings of top-level keys. */
export const ALIASES = { configVersion: "version", datasources: "sources" } as const;
