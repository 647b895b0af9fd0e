import { codeOf, messageOf, RowtrailError } from "../../base/index.js";
import { AS_A_GROUP } from "../database/references.js";
import { causeOf, DatabaseError } from "../database/sessions.js";

const LOST = /^(PROTOCOL_|ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|ERR_STREAM|ABORT_ERR)/;
/** The server is stopping, has ended the session, or has lost its end of the connection. */
const LOST_NUMBERS = [1053, 1152, 1158, 1159, 1160, 1161, 1927, 3169, 4031];

const CORRECT_ROWS = "Correct the source's rows, or change the constraint.";
const GRANT = "Grant this user the right, or connect as another.";

type Explanation = [numbers: number[], code: string, advice: string, transient?: boolean];

const EXPLANATIONS: Explanation[] = [
  [[1040, 1203, 1226, 1213, 1020, 1047], "DATABASE_BUSY", "Run again when the database is less busy.", true],
  [[1412], "DATABASE_BUSY", "A table was truncated or altered as the read began. Run again.", true],
  [[1317, 1969, 3024], "DATABASE_BUSY", "If the cause is a timeout, raise it for this user.", true],
  [
    [1045, 1130, 1524, 1698, 1820, 3159],
    "DATABASE_REFUSED",
    "Check the user, password and sslmode in the connection settings.",
  ],
  [[1049], "DATABASE_REFUSED", "Create that database, or correct the connection settings."],
  [[1044, 1142, 1143, 1227, 1370], "DATABASE_REFUSED", GRANT],
  [[1290, 1792, 1836], "DATABASE_REFUSED", "A query may only read, and a destination can't be a read-only replica."],
  [[1062, 1586, 1761, 1762], "DUPLICATE_IN_DESTINATION", CORRECT_ROWS],
  [[1216, 1217, 1451, 1452], "CONSTRAINT_VIOLATED", AS_A_GROUP],
  [[1048, 1364, 3819, 4025], "CONSTRAINT_VIOLATED", CORRECT_ROWS],
  [
    [1264, 1265, 1292, 1365, 1366, 1406, 1416, 1690, 3140, 3157],
    "VALUE_DOES_NOT_FIT",
    "Change the value, or the column's type.",
  ],
  [[1060, 1166], "BAD_QUERY", "Give each column a name of its own with AS."],
  [
    [1052, 1054, 1064, 1146, 1242, 1267, 1305],
    "BAD_QUERY",
    "Check the table, query and other SQL in the configuration.",
  ],
  [[1059, 1102, 1103], "BAD_NAME", "MySQL's names have at most 64 characters. Choose another."],
  [[1288, 1395, 1471], "DATABASE_REFUSED", "Name the table under the view."],
  [[1071, 1170], "DATABASE_REFUSED", "Choose a shorter key, or drop the index on the column that has to be widened."],
  [[1117, 1118], "DATABASE_REFUSED", "Leave some columns out with frames.drop_columns in sourceTransformers."],
  [[1153, 1301], "VALUE_DOES_NOT_FIT", "Raise the server's max_allowed_packet."],
  [[1021, 1114], "DATABASE_REFUSED", "Free some disk space on the server."],
];

const REFUSED_LOGINS: [code: RegExp, advice: string][] = [
  [/^HANDSHAKE_NO_SSL/, "Turn TLS on at the server, or lower sslmode in the connection settings."],
  [/^(ERR_OSSL|EACCES|EISDIR)/, "Check ssl_ca, ssl_cert and ssl_key in the connection settings."],
  [/^ENOENT/, "Check the paths in the connection settings."],
  [/AUTH|PASSWORD|PUBLIC_KEY/, "Check the user's way of logging in, and sslmode in the connection settings."],
];

function driverError(error: unknown): Record<string, unknown> {
  const own = error instanceof RowtrailError ? error.cause : error;
  return own instanceof Error ? { ...own } : {};
}

/** The server's number for an error, explained or not. */
export const numberOf = (error: unknown) => Number(driverError(error).errno);

export const isLockTimeout = (error: unknown) => numberOf(error) === 1205;

export function isConnectionLost(error: unknown): boolean {
  const { code, fatal } = driverError(error);
  return LOST.test(String(code)) || LOST_NUMBERS.includes(numberOf(error)) || (fatal === true && code === undefined);
}

export function explain(error: unknown): RowtrailError {
  if (error instanceof RowtrailError) return error;
  const cause = causeOf(error).replace(/; if the root CA is installed locally.*/, "");
  const made = (code: string, message: string, transient = false) =>
    new DatabaseError(code, message, { transient, cause: error });
  const inHandshake = codeOf(error) === "HANDSHAKE_SSL_ERROR";
  if (inHandshake && /cert|altnames/i.test(messageOf(error))) {
    const advice = /altnames|does not match/i.test(cause)
      ? "Connect by a name that the certificate has, or use sslmode=verify-ca."
      : "Name the certificate's authority with ssl_ca=FILE.";
    return made("DATABASE_REFUSED", `the server's certificate can't be verified (${cause}). ${advice}`);
  }
  if (inHandshake || isConnectionLost(error)) {
    const advice = "Check that the server is running there and can be reached, then run again.";
    return made("DATABASE_UNAVAILABLE", `the connection failed (${cause}). ${advice}`, true);
  }
  if (isLockTimeout(error)) {
    const advice = "Run again when the session that holds it has ended its transaction";
    return made("DATABASE_BUSY", `gave up waiting for a lock. ${advice}.`, true);
  }
  const refusal = numberOf(error) > 0 ? undefined : REFUSED_LOGINS.find(([code]) => code.test(codeOf(error) ?? ""));
  if (refusal) return made("DATABASE_REFUSED", `${cause}. ${refusal[1]}`);
  const found = EXPLANATIONS.find(([numbers]) => numbers.includes(numberOf(error)));
  const [, code = "DATABASE_REFUSED", advice = "Check the table and the SQL in the configuration.", transient] =
    found ?? [];
  return made(code, `${cause}. ${advice}`, transient);
}
