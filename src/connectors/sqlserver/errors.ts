import { codeOf, messageOf, RowtrailError } from "../../base/index.js";
import { AS_A_GROUP } from "../database/references.js";
import { causeOf, DatabaseError } from "../database/sessions.js";

const LOST = /^(ESOCKET|ECONN|ECLOSE|ETIMED?OUT|EINSTLOOKUP|ENOTOPEN|EINVALIDSTATE|EPIPE)/;
/** The session was killed, the server is stopping, or Azure is moving the database. */
const LOST_NUMBERS = [596, 6005, 40197, 40501, 40613, 49918];
/** A login is refused for now: the server is full or being upgraded, or a replica isn't ready. */
const NOT_YET_NUMBERS = [...LOST_NUMBERS, 4221, 10928, 10929, 17809, 18401];

const TRUST =
  "Trust the certificate's authority with NODE_EXTRA_CA_CERTS=FILE, or accept any certificate with " +
  "TrustServerCertificate=true in the connection string (trustServerCertificate: true beside host).";

type Explanation = [numbers: number[], code: string, advice: string, transient?: boolean];

const EXPLANATIONS: Explanation[] = [
  [[1204, 1205, 3960, 3961], "DATABASE_BUSY", "Run again when the database is less busy.", true],
  [[229, 230, 262, 297, 916, 1088, 2760], "DATABASE_REFUSED", "Grant this user the right, or connect as another."],
  [[911], "UNKNOWN_TABLE", "Correct the database in front of the table's name."],
  [[41332], "ISOLATION_REFUSED", "For a memory-optimized table, set isolation: read committed."],
  [[41368], "DATABASE_REFUSED", "Turn on the database's MEMORY_OPTIMIZED_ELEVATE_TO_SNAPSHOT."],
  [[3906], "DATABASE_REFUSED", "A destination can't be a read-only database or replica."],
  [[3952], "ISOLATION_REFUSED", "Allow snapshot isolation in that database, or set isolation: read committed."],
  [[3996, 7391, 7420], "ISOLATION_REFUSED", "For a linked server, set isolation: read committed."],
  [[1505, 2601, 2627], "DUPLICATE_IN_DESTINATION", "Correct the source's rows, or change the constraint."],
  [[515, 547], "CONSTRAINT_VIOLATED", "Correct the source's rows, or change the constraint."],
  [
    [220, 232, 241, 242, 245, 511, 1946, 2628, 6522, 8114, 8115, 8152, 8169],
    "VALUE_DOES_NOT_FIT",
    "Change the value, or the column's type.",
  ],
  [
    [102, 105, 156, 207, 208, 209, 4104, 11501],
    "BAD_QUERY",
    "Check the table, query and other SQL in the configuration.",
  ],
  [[8164, 11514, 11525, 11526], "BAD_QUERY", "Write the query as one SELECT, or put it in a view or a function."],
  [
    [4922, 5074],
    "DATABASE_REFUSED",
    "The column has to be widened: drop the index or constraint on it, and run again.",
  ],
  [[8155, 8156], "BAD_QUERY", "Give each column a name of its own with AS."],
  [[1101, 1105, 9002], "DATABASE_REFUSED", "Free some space for the database, its log or tempdb."],
];

function property(error: unknown, name: string): unknown {
  return error instanceof Error ? Reflect.get(error, name) : undefined;
}

export function isConnectionLost(error: unknown): boolean {
  const fatal = Number(property(error, "class")) >= 20 || LOST_NUMBERS.includes(Number(property(error, "number")));
  return fatal || LOST.test(codeOf(error) ?? "") || LOST.test(codeOf(property(error, "originalError")) ?? "");
}

/** Babelfish has no number for it. */
export function isLockTimeout(error: unknown): boolean {
  const cause = error instanceof RowtrailError ? error.cause : error;
  return property(cause, "number") === 1222 || /^canceling statement due to lock timeout/.test(messageOf(cause));
}

export function explain(thrown: unknown): RowtrailError {
  if (thrown instanceof RowtrailError) return thrown;
  // The first error is the cause; the driver throws the last, which only says what came of it.
  const before = property(thrown, "precedingErrors");
  const error: unknown = Array.isArray(before) && before.length > 0 ? before[0] : thrown;
  const cause = causeOf(error).replace(/; if the root CA is installed locally.*/, "");
  const made = (code: string, message: string, transient = false) =>
    new DatabaseError(code, message, { transient, cause: thrown });
  if (codeOf(error) === "ESOCKET" && /certificate|altnames/i.test(messageOf(error))) {
    return made("DATABASE_REFUSED", `the server's certificate can't be verified (${cause}). ${TRUST}`);
  }
  if (codeOf(error) === "ENOTLS") {
    const plain = "Encrypt=false in the connection string (encrypt: false beside host)";
    return made("DATABASE_REFUSED", `${cause}. Give the server a certificate, or allow plain text with ${plain}.`);
  }
  if (isLockTimeout(error)) {
    const advice = "Run again when the session that holds it has ended its transaction";
    const right = "With VIEW SERVER STATE, this user is told which session that is.";
    return made("DATABASE_BUSY", `gave up waiting for a lock. ${advice}. ${right}`, true);
  }
  if (codeOf(error) === "EENCRYPT")
    return made("DATABASE_REFUSED", `${cause}. Check Encrypt in the connection settings.`);
  if (codeOf(error) === "EFEDAUTH") {
    const advice = "Check Authentication in the connection string, and the Microsoft Entra identity that it uses.";
    return made("DATABASE_REFUSED", `${cause}. ${advice}`);
  }
  if (isConnectionLost(error) || isConnectionLost(thrown)) {
    const advice = "Check that SQL Server is running there and accepts TCP connections, then run again.";
    return made("DATABASE_UNAVAILABLE", `the connection failed (${cause}). ${advice}`, true);
  }
  if (codeOf(error) === "ELOGIN") {
    return made("DATABASE_REFUSED", `${cause}. Check the user, password and database in the connection settings.`);
  }
  // Checks have the same number.
  if (property(error, "number") === 547 && /FOREIGN KEY|REFERENCE/i.test(cause)) {
    return made("CONSTRAINT_VIOLATED", `${cause}. ${AS_A_GROUP}`);
  }
  const found = EXPLANATIONS.find(([numbers]) => numbers.includes(Number(property(error, "number"))));
  const [, code = "DATABASE_REFUSED", advice = "Check the table and the SQL in the configuration.", transient] =
    found ?? [];
  return made(code, `${cause}. ${advice}`, transient);
}

export interface ServerMessage {
  number: number;
  message: string;
}

/** The driver reports only the server's last refusal, without its number, so a passing one looks like a bad password. */
export function explainLogin(thrown: unknown, refusals: ServerMessage[]): RowtrailError {
  const passing = refusals.findLast(({ number }) => NOT_YET_NUMBERS.includes(number));
  if (!passing || codeOf(thrown) !== "ELOGIN") return explain(thrown);
  const message = `the server takes no login for now (${causeOf(passing.message)}). Run again later.`;
  return new DatabaseError("DATABASE_UNAVAILABLE", message, { transient: true, cause: thrown });
}
