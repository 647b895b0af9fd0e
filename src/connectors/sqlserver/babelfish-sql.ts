// Babelfish gives checks and the conditions of indexes back partly in Postgres's SQL, which it can't run again.

const TEXT = /'[^']*'/g;
const CAST = /::(?:sys\.)?(?:"[^"]+"|\w+)(?:\(\d+(?:, ?\d+)?\))?(?:\[\])?/g;
const LEFT_OVER = /::|~|\|\||\b(?:ARRAY|OPERATOR|ANY|ALL|COLLATE|DISTINCT|SIMILAR|true|false)\b/i;

/** The condition as T-SQL, unless something in it has no such form. */
export function asTransactSql(condition: string): string | undefined {
  const texts = condition.match(TEXT) ?? [];
  const code = condition
    .replace(TEXT, "''")
    .replace(CAST, "")
    .replace(/ (!?)~~\*? /g, (_operator, not) => (not ? " NOT LIKE " : " LIKE "))
    .replace(/ = ANY \((?:ARRAY\[([^\]]*)\]|\(ARRAY\[([^\]]*)\]\))\)/g, " IN ($1$2)");
  if (LEFT_OVER.test(code)) return undefined;
  return code.replace(/''/g, () => texts.shift() ?? "''");
}
