import { RowtrailError } from "../../base/index.js";

/** `problem` says what is wrong and what to do. A Postgres store is always another way out. */
export function storeError(directory: string, problem: string): RowtrailError {
  return new RowtrailError(
    "STORE_UNAVAILABLE",
    `The embedded store in ${directory} ${problem}, or set DATABASE_URL to use a Postgres server.`,
  );
}
