import { LISTS_PIPELINES } from "../cost.js";
import { visiblePipelines } from "../lookups.js";
import { builder } from "./builder.js";

interface Reference {
  child: string;
  columns: string[];
  parent: string;
  parentColumns: string[];
}

const TableReference = builder.objectRef<Reference>("TableReference").implement({
  description: "A foreign key of the source, between two tables of a group or within one.",
  fields: (t) => ({
    child: t.exposeString("child", { description: "The name of the pipeline whose rows refer." }),
    columns: t.exposeStringList("columns", { description: "The columns that do, as the source names them." }),
    parent: t.exposeString("parent", { description: "The name of the pipeline that they refer to." }),
    parentColumns: t.exposeStringList("parentColumns", { description: "Its columns, in the same order." }),
  }),
});

builder.objectField("Group", "references", (t) =>
  t.field({
    type: [TableReference],
    description: "What depends on what, as of its last run.",
    extensions: LISTS_PIPELINES,
    resolve: async ({ id }, _args, context) => {
      const tables = (await visiblePipelines(context)).filter(({ groupId }) => groupId === id);
      return tables.flatMap(({ name: child, definition }) =>
        (definition?.foreignKeys ?? []).flatMap(({ columns, parent, parentColumns }) =>
          tables
            .filter(({ definition: other }) => other?.schema === parent.schema && other.name === parent.name)
            .map(({ name }) => ({ child, columns, parent: name, parentColumns })),
        ),
      );
    },
  }),
);
