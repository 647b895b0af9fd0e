import type { Row } from "../../rows/index.js";

/** Runs one statement whose parameters are text, and gives its rows as text. */
export type Ask = (sql: string, ...parameters: string[]) => Promise<Row[]>;
