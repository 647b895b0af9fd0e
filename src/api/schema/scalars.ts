import { GraphQLError, Kind, type ValueNode } from "graphql";
import { exactNumber, type Json, parseJson, stringifyJson } from "../../rows/index.js";
import { readMoment, readTime, TIME_FORM } from "../moments.js";
import { builder } from "./builder.js";

builder.scalarType("DateTime", {
  description:
    'A time in ISO 8601, such as "2026-01-31T23:59:59.000Z". Results are in UTC. Input needs an offset, or is a date, which means its midnight in UTC.',
  serialize: (moment) => moment.toISOString(),
  parseValue(value) {
    const time = typeof value === "string" ? readTime(value) : undefined;
    if (time) return time;
    throw new GraphQLError(`Give ${TIME_FORM}.`);
  },
});

builder.scalarType("Moment", {
  description:
    "A snapshot's number (retained or purged), an ISO 8601 time, or a pin's label. A time means the last snapshot sealed, or the last delivery made, by then. A date means its midnight in UTC.",
  serialize: (value) => value,
  parseValue(value) {
    const moment = typeof value === "string" || Number.isInteger(value) ? readMoment(String(value)) : undefined;
    if (moment !== undefined) return moment;
    throw new GraphQLError(`Give a snapshot's number, a pin's label, or ${TIME_FORM}.`);
  },
});

// Variables were parsed as JSON, so this only gives them their type.
const asJson = (value: unknown): Json => parseJson(stringifyJson(value ?? null));

function literal(node: ValueNode, variables?: Readonly<Record<string, unknown>> | null): Json {
  switch (node.kind) {
    case Kind.INT:
    case Kind.FLOAT:
      return exactNumber(node.value);
    case Kind.STRING:
    case Kind.BOOLEAN:
      return node.value;
    case Kind.NULL:
      return null;
    case Kind.LIST:
      return node.values.map((item) => literal(item, variables));
    case Kind.OBJECT:
      return Object.fromEntries(node.fields.map(({ name, value }) => [name.value, literal(value, variables)]));
    case Kind.VARIABLE:
      return asJson(variables?.[node.name.value]);
    case Kind.ENUM:
      throw new GraphQLError(`Put text in quotes: "${node.value}".`, { nodes: node });
  }
}

builder.scalarType("JSON", {
  description:
    "Any JSON value. Decimals, and integers beyond 2^53-1, are strings. Only inside a `json` column can a number have more digits than JavaScript's JSON.parse keeps; it is sent with all of them.",
  serialize: (value) => value,
  parseValue: (value) => asJson(value) ?? {},
  parseLiteral: (node, variables) => literal(node, variables) ?? {},
});

builder.scalarType("RowKey", {
  description:
    'A key\'s value (42 or "42"), or an object of key columns ({org: "a", id: 42}). The `key` of a row or a change can be given back as it is. The server reads every digit of a number, but a browser rounds long ones before they are sent, so pass those as strings, as results do.',
  serialize: (value) => value,
  // GraphQL deals with a null key itself.
  parseValue: (value) => asJson(value) ?? {},
  parseLiteral: (node, variables) => literal(node, variables) ?? {},
});
