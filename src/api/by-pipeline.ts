// A person may read the rows of one pipeline, and only the counts of another. Each field is told which it is about, so
// that no resolver has to say. Where that isn't known, a permission counts only if it holds on all that the person sees.
import { defaultFieldResolver, type GraphQLSchema, isIntrospectionType, isObjectType } from "graphql";
import type { Context } from "./context.js";

interface Owned {
  pipelineId?: number;
}

type Parent = (Owned & { id?: number; snapshot?: Owned; history?: Owned }) | undefined;

function pipelineIdOf(type: string, parent: Parent): number | undefined {
  if (type === "Pipeline" || type === "Group") return parent?.id;
  return parent?.pipelineId ?? parent?.snapshot?.pipelineId ?? parent?.history?.pipelineId;
}

export function byPipeline(schema: GraphQLSchema): GraphQLSchema {
  for (const type of Object.values(schema.getTypeMap())) {
    if (!isObjectType(type) || isIntrospectionType(type)) continue;
    for (const field of Object.values(type.getFields())) {
      const { resolve = defaultFieldResolver } = field;
      field.resolve = (parent: Parent, args, context: Context, info) => {
        const { viewer, load } = context;
        const id = viewer.grants && pipelineIdOf(type.name, parent);
        if (id === undefined) return resolve(parent, args, context, info);
        return load.pipeline(id).then((on) => resolve(parent, args, { ...context, viewer: { ...viewer, on } }, info));
      };
    }
  }
  return schema;
}
