// The one form of iTop's query language that may stand in a row: a reference to an object by one of its fields.

export const OQL_NAME = /^[A-Za-z_]\w*$/;

export interface Relation {
  type: string;
  field: string;
  operator: "=" | "LIKE";
  value: string;
}

/** A value as a literal, whatever it holds. */
export function oqlText(value: string): string {
  return `'${value.replace(/[\\']/g, "\\$&")}'`;
}

export function relationQuery({ type, field, operator, value }: Relation): string {
  return `SELECT ${type} WHERE ${field} ${operator} ${oqlText(value)}`;
}

/** Undefined for any text that `relationQuery` can't have given. */
export function parseRelation(text: string): Relation | undefined {
  const [, type, field = "", operator, literal = ""] = /^SELECT (\w+) WHERE (\w+) (=|LIKE) '(.*)'$/s.exec(text) ?? [];
  if (type === undefined) return undefined;
  const relation: Relation = {
    type,
    field,
    operator: operator === "=" ? "=" : "LIKE",
    value: literal.replace(/\\(.)/gs, "$1"),
  };
  return relationQuery(relation) === text ? relation : undefined;
}
