import { codeOf, RowtrailError } from "../base/index.js";
import { causeOf, isBadSetting, isPoolerRefusal } from "../connectors/index.js";

const LOST =
  /^(08|57P0|25P03|CONNECT|QUERY_TIMEOUT|ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|EADDRNOTAVAIL|E(HOST|NET)(UNREACH|DOWN))/;
/** The queue's driver gives these no code. */
const LOST_WITHOUT_CODE =
  /^(Connection terminated|timeout exceeded when trying to connect|Client has encountered a conn)/;
const BUSY = /^(40001|40P01|53300|55P03)/;

const ADVICE: [RegExp, string][] = [
  [/^28/, "Check the user and password in DATABASE_URL."],
  [/^(AUTH|SASL_|CHANNEL_BINDING)/, "Check the password in DATABASE_URL, and the server's authentication method."],
  [
    /^(SSL_|TLS_|ERR_(TLS|O?SSL)_|UNABLE_TO_(VERIFY|GET_ISSUER))|SELF_SIGNED|^CERT_/,
    "Check sslmode in DATABASE_URL, and the server's certificate.",
  ],
  [/^3D000/, "Create that database, or correct DATABASE_URL."],
  [/^42501/, "The user in DATABASE_URL must own the schema rowtrail, or be allowed to create it."],
  [/^53100/, "Free some disk space for the store, or lower retention."],
  [/^25006/, "Point DATABASE_URL at the primary, not at a read-only replica."],
  [/^57014/, "Ask for less at a time."],
];

/** Any error that is not yet a RowtrailError, as one. Connectors explain their own, so a driver's is the store's. */
export function explainStoreError(error: unknown): RowtrailError {
  if (error instanceof RowtrailError) return error;
  const code = codeOf(error) ?? "";
  const cause = causeOf(error);
  const passing = (message: string) =>
    new RowtrailError("STORE_UNAVAILABLE", message, { transient: true, cause: error });
  const refused = (advice: string) =>
    new RowtrailError("STORE_REFUSED", `The store refused: ${cause}. ${advice}`, { cause: error });
  if (isPoolerRefusal(error)) return refused("Check DATABASE_URL against the pooler's settings.");
  if (isBadSetting(error)) return refused("Correct DATABASE_URL.");
  if (LOST.test(code) || LOST_WITHOUT_CODE.test(cause)) {
    return passing(`The store can't be reached (${cause}). Check that its Postgres is running, and DATABASE_URL.`);
  }
  if (BUSY.test(code)) return passing(`The store is busy (${cause}). Try again.`);
  const advice = ADVICE.find(([pattern]) => pattern.test(code))?.[1];
  if (advice) return refused(advice);
  return new RowtrailError("UNEXPECTED", `Unexpected error: ${cause}.`, { cause: error });
}
