import { literal } from "./connect.js";

/** Set for the transaction alone, so that a pooler in between neither refuses them nor hands them on. */
const SETTINGS = {
  client_encoding: "UTF8",
  standard_conforming_strings: "on",
  // A scan that starts at the first page gives unchanged rows in the same order every time.
  synchronize_seqscans: "off",
};

const WRITING = [
  // Changes are usually few and the table large: look each one up, rather than read the table or compile a plan.
  "SET LOCAL random_page_cost = 1",
  "SET LOCAL jit = off",
  "SET CONSTRAINTS ALL DEFERRED",
];

export function beginStatement(mode: "read" | "write"): string {
  // READ COMMITTED gives each statement a snapshot taken after its locks. An older one would find a table that was
  // truncated and refilled in between empty.
  const settings = Object.entries(SETTINGS).map(([name, value]) => `SET LOCAL ${name} = '${value}'`);
  const begin = `BEGIN ISOLATION LEVEL READ COMMITTED${mode === "read" ? " READ ONLY" : ""}`;
  return [begin, ...settings, ...(mode === "write" ? WRITING : [])].join("; ");
}

/** Neither SET nor LOCK takes the transaction's snapshot. A connection may be idle for as long as other tables take. */
export function opening(tables: readonly string[], lockTimeout: string, snapshot?: string): string[] {
  return [
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    ...(snapshot ? [`SET TRANSACTION SNAPSHOT ${literal(snapshot)}`] : []),
    "SET LOCAL idle_in_transaction_session_timeout = 0",
    `SET LOCAL lock_timeout = ${literal(lockTimeout)}`,
    // Whoever is in the way of a later connection waits for the first, which would never end.
    ...(tables.length > 0 ? [`LOCK TABLE ${tables.join(", ")} IN ACCESS SHARE MODE${snapshot ? " NOWAIT" : ""}`] : []),
  ];
}
