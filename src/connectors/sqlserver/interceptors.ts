import { quote } from "../../base/index.js";
import type { Table } from "../database/relations.js";
import type { Interceptor, Right } from "../database/types.js";
import type { Client } from "./client.js";
import { inDatabaseOf, parseName } from "./names.js";

const ON: Right[] = ["INSERT", "UPDATE", "DELETE"];

export function interceptors(client: Client, table: Table): Promise<Interceptor[]> {
  const searches = [
    ["the trigger", "SELECT name FROM sys.triggers WHERE parent_id = OBJECT_ID(@p0) AND is_disabled = 0"],
    ["the view", "SELECT name FROM sys.views WHERE object_id = OBJECT_ID(@p0)"],
  ];
  // Babelfish has neither of these.
  if (!client.babelfish) {
    searches.push(
      [
        "IGNORE_DUP_KEY on the index",
        "SELECT name FROM sys.indexes WHERE object_id = OBJECT_ID(@p0) AND ignore_dup_key = 1",
      ],
      [
        "the security policy",
        `SELECT p.name FROM sys.security_policies AS p JOIN sys.security_predicates AS f ON f.object_id = p.object_id
         WHERE p.is_enabled = 1 AND f.target_object_id = OBJECT_ID(@p0)`,
      ],
    );
  }
  return inDatabaseOf(client, parseName(table.sql), async (local) => {
    const found: Interceptor[] = [];
    for (const [kind, search = ""] of searches) {
      for (const [name] of await client.ask(search, local))
        found.push({ label: `${kind} ${quote(name ?? "")}`, on: ON });
    }
    return found;
  });
}
