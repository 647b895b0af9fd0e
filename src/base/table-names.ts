import { quote, RowtrailError } from "./errors.js";

export interface NamePart {
  text: string;
  quoted: boolean;
}

const NAME_PART = /\s*(?:"((?:[^"]|"")+)"|\[((?:[^\]]|\]\])+)\]|`((?:[^`]|``)+)`|([^."[\s][^.]*?))\s*(\.(?=.)|$)/gsy;

/** The parts of `orders`, `sales.orders`, `"Sales Data"."order"` or `[Sales Data].[order]`, or of a name in backticks. */
export function tableNameParts(name: string): NamePart[] {
  const matches = [...name.matchAll(NAME_PART)];
  if (matches.at(-1)?.[5] !== "" || matches.length > 3) {
    const advice = 'Write table or schema.table, and put a part that holds a dot in "double quotes".';
    throw new RowtrailError("BAD_CONFIG", `${quote(name)} isn't a table name. ${advice}`);
  }
  return matches.map(([, double, bracketed, ticked, bare]) => ({
    text:
      bare ?? double?.replaceAll('""', '"') ?? bracketed?.replaceAll("]]", "]") ?? ticked?.replaceAll("``", "`") ?? "",
    quoted: bare === undefined,
  }));
}
