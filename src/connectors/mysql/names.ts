import { quote as quoted, tableNameParts } from "../../base/index.js";
import { DatabaseError } from "../database/sessions.js";
import type { TableId } from "../definitions.js";

// biome-ignore lint/suspicious/noControlCharactersInRegex: a name can't hold U+0000
const BAD_NAME = /^$| $|[\u0000\ud800-\udfff]/;

export function quote(name: string): string {
  if (BAD_NAME.test(name)) {
    const fault = `${quoted(name)} can't be a name in MySQL, which takes no emoji in one and no space at its end`;
    throw new DatabaseError("BAD_NAME", `${fault}. Choose another; frames.rename_columns renames a column.`);
  }
  return `\`${name.replaceAll("`", "``")}\``;
}

/** A name as the server prints it, as a pattern. */
export const NAME = '(?:`(?:[^`]|``)+`|"(?:[^"]|"")+")';

export const unquoted = (name: string) => name.slice(1, -1).replaceAll(name.slice(0, 1).repeat(2), name.slice(0, 1));

export const namesIn = (text: string) => (text.match(new RegExp(NAME, "g")) ?? []).map(unquoted);

export const listOf = (names: string[]) => names.map(quote).join(", ");

/** What other databases call a schema is a database here. */
export function parseName(text: string, home: string): TableId {
  const [name = "", schema = home, more] = tableNameParts(text)
    .map((part) => part.text)
    .reverse();
  if (more === undefined) return { schema, name };
  throw new DatabaseError("BAD_CONFIG", "a table's name in MySQL has at most two parts. Write database.table.");
}

export const sqlOf = ({ schema, name }: TableId) => `${quote(schema)}.${quote(name)}`;

/** The catalog numbers no tables, so the name stands in, without spaces. */
export const idOf = ({ schema, name }: TableId) => `${encodeURIComponent(schema)}/${encodeURIComponent(name)}`;
