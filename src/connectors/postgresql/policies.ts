// With row_security off, the server fails any statement that a policy would filter, however deep in views and functions.
import { quote, type RowtrailError } from "../../base/index.js";
import { HIDDEN_ROWS, partlyHidden, type Side } from "../database/hidden.js";
import type { Ask } from "./ask.js";

/** Whether a table's policies for this user are sure to show every row: one allows all, and none restricts. */
async function showsAll(ask: Ask, table: string): Promise<boolean> {
  const [[all] = []] = await ask(
    `SELECT bool_or(polpermissive AND open) AND bool_and(polpermissive OR open)
     FROM pg_policy, LATERAL (SELECT pg_get_expr(polqual, polrelid) = 'true' AS open) AS q
     WHERE polrelid = $1::text::regclass AND polcmd IN ('r', '*') AND polqual IS NOT NULL
       AND EXISTS (SELECT FROM unnest(polroles) AS r WHERE CASE r WHEN 0 THEN true ELSE pg_has_role(r, 'USAGE') END)`,
    table,
  );
  return all === "t";
}

/** `table` is the table or view whose rows will be read, if there is one. Its lock keeps its policies as they are. */
export async function refusePolicies(ask: Ask, table: string | undefined): Promise<void> {
  if (table === undefined || !(await showsAll(ask, table))) await ask("SET LOCAL row_security = off");
  await ask("SAVEPOINT policies");
}

/** The last name in quotation marks, in any of the server's languages. */
const QUOTED = /["«»]\s?(.+?)\s?["«»][^"«»]*$/s;

/** The server's refusal names only a table, without its schema. Any other error is given back as it is. */
export async function namingPolicies(ask: Ask, error: RowtrailError, side: Side): Promise<RowtrailError> {
  const { cause } = error;
  if (!(cause instanceof Error) || Reflect.get(cause, "routine") !== "check_enable_rls") return error;
  const name = QUOTED.exec(cause.message)?.[1] ?? "";
  await ask("ROLLBACK TO policies");
  const rows = await ask(
    `SELECT c.relnamespace::regnamespace || '.' || c.relname, p.polname FROM pg_class c
     LEFT JOIN pg_policy p ON p.polrelid = c.oid AND p.polcmd IN ('r', '*')
     WHERE c.relrowsecurity AND c.relname = $1 ORDER BY 1, 2 LIMIT 20`,
    name,
  );
  const tables = [...new Set(rows.map(([table]) => table))].map((table) => {
    const policies = rows.flatMap(([of, policy]) => (of === table && policy ? quote(policy) : []));
    if (policies.length === 0) return `${table} (no policy allows reading it)`;
    return `${table} (${policies.length === 1 ? "policy" : "policies"} ${policies.join(", ")})`;
  });
  return partlyHidden(
    side,
    `row-level security on ${tables.join(" or ") || quote(name)} can hide rows, which ${HIDDEN_ROWS[side]}`,
    "Give BYPASSRLS to this user, or to the owner of a view that reads the table",
  );
}
