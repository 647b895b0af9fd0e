import { codeOf, RowtrailError } from "../../rows/errors.js";
import { causeOf, DatabaseError } from "../database/sessions.js";

const LOST =
  /^(08|57P0|25P03|CONNECT|CANCEL_|ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|ERR_STREAM)/;

type Explanation = [pattern: RegExp, code: string, advice: string, transient?: boolean];

const EXPLANATIONS: Explanation[] = [
  [LOST, "DATABASE_UNAVAILABLE", "Check that Postgres is running there and can be reached, then run again.", true],
  [/^(40001|40P01|53300|55P03)/, "DATABASE_BUSY", "Run again when the database is less busy.", true],
  [/^57014/, "DATABASE_BUSY", "If the cause is a timeout, raise statement_timeout for this user.", true],
  [/CERT|SELF_SIGNED|UNABLE_TO_VERIFY/, "DATABASE_REFUSED", "Name the certificate's authority with sslrootcert=FILE."],
  [/^ENOENT/, "DATABASE_REFUSED", "Check the paths in the connection settings."],
  [/^(28|SASL|AUTH)/, "DATABASE_REFUSED", "Check the user, password and sslmode in the connection settings."],
  [/^3D000/, "DATABASE_REFUSED", "Create that database, or correct the connection settings."],
  [/^42501/, "DATABASE_REFUSED", "Grant this user the right, or connect as another."],
  [/^25006/, "DATABASE_REFUSED", "A query may only read, and a destination can't be a read-only replica."],
  [
    /^23505/,
    "DUPLICATE_IN_DESTINATION",
    "Correct the source's rows. Rows can swap values only if the constraint is DEFERRABLE.",
  ],
  [
    /^23503/,
    "CONSTRAINT_VIOLATED",
    "Sync the referenced table first, and keep or soft-delete rows that others refer to.",
  ],
  [/^23/, "CONSTRAINT_VIOLATED", "Correct the source's rows, or change the constraint."],
  [/^22/, "VALUE_DOES_NOT_FIT", "Change the value, or the column's type."],
  [/^(42|0A)/, "BAD_QUERY", "Check the table, query and other SQL in the configuration."],
  [/^53/, "DATABASE_REFUSED", "Free some disk space or memory on the server."],
];

export function isConnectionLost(error: unknown): boolean {
  return LOST.test(codeOf(error) ?? "");
}

export function fieldOf(error: unknown, name: "detail" | "hint" | "where"): string | undefined {
  const value: unknown = error instanceof Error ? Reflect.get(error, name) : undefined;
  return typeof value === "string" ? value : undefined;
}

/** `subject` comes before the server's words: the row and column, when they are known. */
export function explain(error: unknown, subject = ""): RowtrailError {
  if (error instanceof RowtrailError) return error;
  const found = EXPLANATIONS.find(([pattern]) => pattern.test(codeOf(error) ?? ""));
  const [, code = "DATABASE_REFUSED", advice = "See the server's log for more.", transient] = found ?? [];
  const notes = [fieldOf(error, "detail"), fieldOf(error, "hint")].flatMap((note) =>
    note ? causeOf(note).slice(0, 300) : [],
  );
  const cause = causeOf(error).replace(/^write (CONNECT\w+).*/, "$1");
  const told = isConnectionLost(error) ? `the connection failed (${cause})` : [cause, ...notes].join(". ");
  return new DatabaseError(code, `${subject}${told}. ${advice}`, { transient, cause: error });
}
