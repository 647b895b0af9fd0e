import { codeOf, RowtrailError } from "../../base/index.js";
import { causeOf, DatabaseError } from "../database/sessions.js";

export const UNAUTHORIZED = "13";
export const LOGIN_FAILED = "18";
export const ALREADY_THERE = "48";
export const DUPLICATE = "11000";
export const TOO_LARGE_FOR_CACHE = "388";
const SNAPSHOT_TOO_OLD = "239";
/** Atlas's code for a refused login. */
const ATLAS_REFUSED = "8000";
/** Elections, shutdowns, killed cursors and sessions, time limits, and conflicts with other writers. */
const PASSING = new Set(
  "6 7 24 43 50 64 89 91 112 134 175 189 225 237 246 251 262 290 365 9001 10107 11600 11601 11602 13435 13436".split(
    " ",
  ),
);
const DISCONNECTED =
  /^Mongo(Network|ServerSelection|ServerClosed|TopologyClosed|NotConnected|ClientClosed)|PoolCleared/;

/** The server's code for a fault, also once it has been explained. */
export const serverCode = (error: unknown) => codeOf(error instanceof DatabaseError ? error.cause : error);

/** A driver's error as one that says what to do. */
export function explained(error: unknown): unknown {
  if (error instanceof RowtrailError || !(error instanceof Error)) return error;
  const [code = "", cause] = [codeOf(error), causeOf(error)];
  const fault = (name: string, message: string, transient = false) =>
    new DatabaseError(name, message, { transient, cause: error });
  if (code === LOGIN_FAILED || code === ATLAS_REFUSED)
    return fault("DATABASE_REFUSED", `the login was refused (${cause}). Check the user, password and authSource.`);
  if (code === UNAUTHORIZED) {
    // The server goes on to quote the command, and with it values.
    const refusal = cause.replace(/ to execute command.*/, "");
    const advice = "Log in as a user with the role read, or readWrite for a destination.";
    return fault("DATABASE_REFUSED", `the server refused (${refusal}). ${advice}`);
  }
  if (code === SNAPSHOT_TOO_OLD) {
    const advice = "Raise its minSnapshotHistoryWindowInSeconds, or read less with filter or projection.";
    return fault("DATABASE_REFUSED", `the read took longer than the server keeps a snapshot. ${advice}`);
  }
  if (DISCONNECTED.test(error.name) || "syscall" in error) {
    if (code === "ENOENT" || code === "EACCES")
      return fault("BAD_CONFIG", `a file can't be read (${cause}). Check tlsCAFile and tlsCertificateKeyFile.`);
    if (/certificate|altnames/i.test(cause)) {
      const advice = "Name its authority with tlsCAFile, and connect by a name that the certificate has.";
      return fault("DATABASE_REFUSED", `the server's certificate isn't trusted (${cause}). ${advice}`);
    }
    const advice = "Check the host, the port and tls, and that the server is running.";
    return fault("DATABASE_UNAVAILABLE", `the connection failed (${cause}). ${advice}`, true);
  }
  if (PASSING.has(code)) return fault("DATABASE_BUSY", `the server gave up (${cause}). Run again.`, true);
  if (/^Mongo(Parse|API|InvalidArgument|Missing)/.test(error.name))
    return fault("BAD_CONFIG", `${cause}. Check the connection's settings.`);
  return fault("BAD_QUERY", `${cause}. Check the collection, filter and projection.`);
}
