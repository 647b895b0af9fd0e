import type postgres from "postgres";

export type Sql = postgres.Sql;
export type Transaction = postgres.TransactionSql;
export type Db = postgres.ISql;

/** Part of a statement. */
export type Fragment = ReturnType<Db["unsafe"]>;
