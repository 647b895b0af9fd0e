// Queries for every field, made from the schema and the rules.
import { buildSchema, getNamedType, isInterfaceType, isLeafType, isRequiredArgument } from "graphql";
import { printedSchema } from "../../src/api/index.js";
import { FIELDS, GUARDS } from "./rules.js";

export const schema = buildSchema(printedSchema());

const SAMPLES = { from: 1, to: 2, number: 1, key: 1, snapshots: 1, only: "{kinds: [UPDATE]}", verdict: "APPROVED" };

/** Each of these is selected whole in its own list, and elsewhere by what names it. */
const NAMED_BY = { Pipeline: "name", Group: "name", Run: "id", GroupRun: "id", Snapshot: "number", GateDecision: "id" };

export const isPaging = (type) => /(Connection|Edge)$/.test(type);
export const isEvent = (type) => schema.getType(type).getInterfaces()[0]?.name === "PipelineEvent";
export const marked = (fields = "") => fields.split(/\s+/).filter(Boolean);

const MARKS = new Map(
  Object.entries(FIELDS).flatMap(([type, fields]) =>
    marked(fields).map((rule) => [`${type}.${rule.replace(/^\W/, "")}`, /^\W/.exec(rule)?.[0]]),
  ),
);

/** "", or one of the marks in rules.ts. */
export const markOf = (type, field) => MARKS.get(`${type}.${field}`) ?? "";

/** The roles that TYPE.FIELD lets through, if it refuses others. */
export const guardOf = (field) => GUARDS[markOf(...field.split("."))];

function called({ name, args }, first = 200) {
  const given = args.filter(isRequiredArgument).map((arg) => `${arg.name}: ${SAMPLES[arg.name]}`);
  if (args.some((arg) => arg.name === "first")) given.push(`first: ${first}`);
  return given.length > 0 ? `${name}(${given})` : name;
}

/** A selection of all under a type that no role is refused, and one for each field that some are. */
export function selectionsOf(root) {
  const guarded = new Map();
  function select(type, path, around) {
    if (isLeafType(type)) return "";
    const isHome = path === "" || /^\.(runs|snapshots|decisions)\.nodes$/.test(path);
    if (NAMED_BY[type.name] && !isHome) return `{ __typename ${NAMED_BY[type.name]} }`;
    const inherited = type.getInterfaces()[0]?.getFields() ?? {};
    const fields = Object.values(type.getFields()).flatMap((field) => {
      const inner = getNamedType(field.type);
      if (field.name in inherited) return [];
      if (!guardOf(`${type.name}.${field.name}`)) {
        const within = around && ((text) => around(`${called(field)} { ${text} }`));
        return `${called(field)} ${select(inner, `${path}.${field.name}`, within)}`;
      }
      // Whoever is let through must get all that lies behind.
      const whole = `${called(field, 2)} ${select(inner, `${path}.${field.name}`)}`;
      if (around) guarded.set(`${type.name}.${field.name}`, around(whole));
      return [];
    });
    const kinds = (isInterfaceType(type) ? schema.getPossibleTypes(type) : []).map(
      (kind) => `... on ${kind.name} ${select(kind, path, (text) => around(`... on ${kind.name} { ${text} }`))}`,
    );
    return `{ __typename ${[...fields, ...kinds].join(" ")} }`;
  }
  return { open: select(schema.getType(root), "", (text) => text), guarded };
}

/** Calls `visit` with each field's type, name and values in two results, and goes into it if that gives true. */
export function walk(full, other, visit) {
  if (Array.isArray(full)) for (const [at, item] of full.entries()) walk(item, other?.[at], visit);
  else if (full?.__typename) {
    for (const [name, value] of Object.entries(full))
      if (visit(full.__typename, name, value, other?.[name])) walk(value, other?.[name], visit);
  }
}

/** The types that can be reached from some without passing a field that refuses some roles. */
export function reachableFrom(names) {
  const found = new Set(names);
  for (const name of found) {
    const type = schema.getType(name);
    if (isLeafType(type)) continue;
    for (const kind of isInterfaceType(type) ? schema.getPossibleTypes(type) : []) found.add(kind.name);
    for (const field of Object.values(type.getFields()))
      if (!guardOf(`${name}.${field.name}`)) found.add(getNamedType(field.type).name);
  }
  return found;
}
