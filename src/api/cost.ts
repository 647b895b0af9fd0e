import {
  type ExecutionArgs,
  type FieldNode,
  type GraphQLField,
  type GraphQLNamedType,
  getNamedType,
  getNullableType,
  getOperationAST,
  isInterfaceType,
  isListType,
  isObjectType,
  Kind,
  SchemaMetaFieldDef,
  type SelectionNode,
  type SelectionSetNode,
  TypeMetaFieldDef,
  valueFromASTUntyped,
  visit,
} from "graphql";
import { sees } from "../app/index.js";
import { figure } from "../base/index.js";
import { isJsonObject, stringifyJson } from "../rows/index.js";
import type { Context } from "./context.js";
import { requestError } from "./errors.js";
import { DEFAULT_PAGE_SIZE, type Limits, MAX_CHUNK_PAGE_SIZE } from "./limits.js";
import { tooDeep } from "./parse.js";

/** The extensions of a field that sends statements of its own each time, and can't be batched. */
export const READS_STORE = { cost: 100 };

/** The same for one that has no pages, and reads rows. Like a page, it waits its turn. */
export const READS_ROWS = { ...READS_STORE, readsRows: true };

/** The extensions of a list that has an item for each pipeline. */
export const LISTS_PIPELINES = { listsPipelines: true };

/** The same for groups. Their lists of tables each count as all pipelines, and together have no more than that. */
export const LISTS_GROUPS = { listsGroups: true };

/** That list has no pages, so with more pipelines than this a client couldn't even ask for an overview. */
const MOST_PIPELINES_COUNTED = 500;

/** What any other list without pages is taken to hold. */
const USUAL_LIST_LENGTH = 10;

/** Arguments are worked through each time that their field is resolved, so this many characters of them cost 1. */
const ARGUMENT_CHARACTERS = 100;

/** A filter may read a whole table, and does more for each row with each of its parts. */
const FILTER = { cost: 1_000, part: 100, names: ["where", "whereBefore", "whereAfter"] };

function costOfFilter(filter: unknown): number {
  const parts = [filter].filter(isJsonObject);
  // The loop also visits what is added on the way.
  for (const { and, or, not } of parts)
    for (const part of [and, or, not].flat()) if (isJsonObject(part)) parts.push(part);
  return parts.length === 0 ? 0 : FILTER.cost + FILTER.part * parts.length;
}

interface Size {
  cost: number;
  depth: number;
  aliases: number;
}

const NOTHING: Size = { cost: 0, depth: 0, aliases: 0 };

function fieldOf(
  parent: GraphQLNamedType | null | undefined,
  name: string,
): GraphQLField<unknown, unknown> | undefined {
  const own = isObjectType(parent) || isInterfaceType(parent) ? parent.getFields()[name] : undefined;
  return own ?? [SchemaMetaFieldDef, TypeMetaFieldDef].find((field) => field.name === name);
}

/** Each field costs 1, or what its extensions say, for every time that it may be resolved. The document is valid. */
function measure({ schema, document, operationName, variableValues }: ExecutionArgs, pipelines: number): Size {
  const operation = getOperationAST(document, operationName);
  if (!operation) return NOTHING;
  const defaults = (operation.variableDefinitions ?? []).map(({ variable, defaultValue }) => [
    variable.name.value,
    defaultValue && valueFromASTUntyped(defaultValue),
  ]);
  const variables = { ...Object.fromEntries(defaults), ...variableValues };
  const fragments = new Map(
    document.definitions.flatMap((node) => (node.kind === Kind.FRAGMENT_DEFINITION ? [[node.name.value, node]] : [])),
  );
  // Fragments that spread each other twice would otherwise take exponential time to refuse.
  const measured = new Map<string, Size>();

  const lengths = new Map(
    Object.entries(variables).map(([name, value]) => [name, stringifyJson(value ?? null).length]),
  );

  function costOfArguments(node: FieldNode): number {
    let [characters, filters] = [0, 0];
    for (const { name, value } of node.arguments ?? []) {
      if (FILTER.names.includes(name.value)) filters += costOfFilter(valueFromASTUntyped(value, variables));
      characters += value.loc ? value.loc.end - value.loc.start : 0;
      visit(value, {
        Variable({ name }) {
          characters += lengths.get(name.value) ?? 0;
        },
      });
    }
    return filters + Math.floor(characters / ARGUMENT_CHARACTERS);
  }

  function pageSizeOf(node: FieldNode): number {
    const argument = node.arguments?.find(({ name }) => name.value === "first");
    const first = argument && valueFromASTUntyped(argument.value, variables);
    // A page that is too large has a clearer refusal of its own.
    return typeof first === "number" ? Math.max(1, Math.min(first, MAX_CHUNK_PAGE_SIZE)) : DEFAULT_PAGE_SIZE;
  }

  function ofField(node: FieldNode, parent: GraphQLNamedType | null | undefined, length: number): Size {
    const field = fieldOf(parent, node.name.value);
    const paged = field?.args.some(({ name }) => name === "first");
    const inner =
      field && node.selectionSet
        ? ofSet(node.selectionSet, getNamedType(field.type), paged ? pageSizeOf(node) : USUAL_LIST_LENGTH)
        : NOTHING;
    const items = field?.extensions.listsPipelines ? pipelines : field?.extensions.listsGroups ? 1 : length;
    const times = node.selectionSet && isListType(getNullableType(field?.type)) ? items : 1;
    const extra = Number(field?.extensions.cost ?? (paged ? READS_STORE.cost : 0));
    return {
      cost: extra + costOfArguments(node) + times * (1 + inner.cost),
      depth: inner.depth + 1,
      aliases: inner.aliases + (node.alias ? 1 : 0),
    };
  }

  function ofSelection(node: SelectionNode, parent: GraphQLNamedType | null | undefined, length: number): Size {
    if (node.kind === Kind.FIELD) return ofField(node, parent, length);
    if (node.kind === Kind.INLINE_FRAGMENT) {
      return ofSet(
        node.selectionSet,
        node.typeCondition ? schema.getType(node.typeCondition.name.value) : parent,
        length,
      );
    }
    const fragment = fragments.get(node.name.value);
    if (!fragment) return NOTHING;
    const use = `${node.name.value} ${length}`;
    const size =
      measured.get(use) ?? ofSet(fragment.selectionSet, schema.getType(fragment.typeCondition.name.value), length);
    measured.set(use, size);
    return size;
  }

  /** `length` is how many items the lists among these selections hold. */
  function ofSet({ selections }: SelectionSetNode, parent: GraphQLNamedType | null | undefined, length: number): Size {
    return selections
      .map((node) => ofSelection(node, parent, length))
      .reduce((a, b) => ({ cost: a.cost + b.cost, depth: Math.max(a.depth, b.depth), aliases: a.aliases + b.aliases }));
  }

  return ofSet(operation.selectionSet, schema.getRootType(operation.operation), USUAL_LIST_LENGTH);
}

/** Why an operation may not run, if it is past a limit. */
export function exceededLimit(limits: Limits, operation: ExecutionArgs) {
  const { viewer, pipelineCount, config } = operation.contextValue as Context;
  const scope = config.groups.some((group) => sees(viewer, group)) ? undefined : viewer.pipelines?.length;
  const pipelines = Math.min(scope ?? pipelineCount, MOST_PIPELINES_COUNTED);
  const { cost, depth, aliases } = measure(operation, Math.max(1, pipelines));
  if (depth > limits.depth) return tooDeep(limits);
  if (aliases > limits.aliases) {
    return requestError("TOO_MANY_ALIASES", `The query has more than ${limits.aliases} aliases. Split it up.`);
  }
  if (cost <= limits.cost) return undefined;
  return requestError(
    "QUERY_TOO_COSTLY",
    `The query costs ${figure(cost)}, and the limit is ${figure(limits.cost)}. Pipelines and nested pages multiply: ask for one pipeline, lower \`first\`, or split the query up.`,
  );
}
