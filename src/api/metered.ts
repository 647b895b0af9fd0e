// Every field of the schema is resolved through here, so no shape of query can get round the allowance.
import {
  defaultFieldResolver,
  type FieldNode,
  type GraphQLField,
  type GraphQLResolveInfo,
  type GraphQLSchema,
  getNamedType,
  isIntrospectionType,
  isLeafType,
  isNonNullType,
  isObjectType,
  Kind,
  type SelectionSetNode,
} from "graphql";
import type { Context } from "./context.js";
import { sentBytes } from "./weights.js";

/** A member of the result, in the executor and in the response, without its name and value. */
const FIELD_BYTES = 64;
const PROMISE_BYTES = 500;

type Field = GraphQLField<unknown, Context>;

const selected = new WeakMap<readonly FieldNode[], number>();

/** What each object of a field takes for its members. It is counted beforehand, since `__typename` has no resolver. */
function membersBytes({ fieldNodes, fragments }: GraphQLResolveInfo): number {
  const known = selected.get(fieldNodes);
  if (known !== undefined) return known;
  const names = new Set<string>();
  // A set's loop also visits what is added on the way, and each fragment once.
  const sets = new Set<SelectionSetNode | undefined>(fieldNodes.map(({ selectionSet }) => selectionSet));
  for (const set of sets) {
    for (const node of set?.selections ?? []) {
      if (node.kind === Kind.FIELD) names.add((node.alias ?? node.name).value);
      else sets.add((node.kind === Kind.INLINE_FRAGMENT ? node : fragments[node.name.value])?.selectionSet);
    }
  }
  const bytes = [...names].reduce((sum, name) => sum + FIELD_BYTES + name.length, FIELD_BYTES);
  selected.set(fieldNodes, bytes);
  return bytes;
}

function meter(field: Field): void {
  const { resolve = defaultFieldResolver, type, args, extensions } = field;
  const isLeaf = isLeafType(getNamedType(type));
  const takesTurns = extensions.readsRows || args.some(({ name }) => name === "first");
  field.resolve = (parent, given, context, info) => {
    const { allowance } = context;
    function counted(value: unknown, wasRead = true): unknown {
      if (isLeaf) allowance.charge(sentBytes(value));
      else if (value)
        allowance.charge(membersBytes(info) * (Array.isArray(value) ? value.length : 1), wasRead && value);
      return value;
    }
    function failed(error: unknown): null {
      if (allowance.affordsError() || isNonNullType(type)) throw error;
      return null;
    }
    try {
      allowance.charge(0);
      const read = () => resolve(parent, given, context, info);
      const value = takesTurns ? allowance.inTurn(async () => read()) : read();
      // What comes without waiting is part of what has been counted.
      if (!(value instanceof Promise)) return counted(value, false);
      const result = value.then(counted).catch(failed);
      allowance.expect(PROMISE_BYTES);
      return result;
    } catch (error) {
      return failed(error);
    }
  };
}

/** Whether a mutation was done is always told, even when the rest of its payload can't be. */
const tellsOutcome = (parent: string, field: Field) =>
  parent === "Mutation" || parent === "UserError" || field.name === "userErrors";

/** Makes each field count what it reads and gives, and read in turn if it may read much. */
export function metered(schema: GraphQLSchema): GraphQLSchema {
  for (const type of Object.values(schema.getTypeMap())) {
    if (!isObjectType(type) || isIntrospectionType(type)) continue;
    for (const field of Object.values(type.getFields())) if (!tellsOutcome(type.name, field)) meter(field);
  }
  return schema;
}
