import { index, text } from "drizzle-orm/pg-core";
import { bytea, moment, rowtrail } from "../store/index.js";

/** Who is signed in to the dashboard. A cache: without it, people sign in again. */
export const sessions = rowtrail.table(
  "sessions",
  {
    /** Of the cookie. */
    hash: bytea("hash").primaryKey(),
    /** The claims and the refresh token, encrypted with a key that only the cookie gives. */
    sealed: text("sealed").notNull(),
    startedAt: moment("started_at").notNull(),
    expiresAt: moment("expires_at").notNull(),
    /** When the provider last gave the claims, and until when no other server should ask it. */
    checkedAt: moment("checked_at").notNull(),
    claimedUntil: moment("claimed_until"),
  },
  (table) => [index("sessions_by_expiry").on(table.expiresAt)],
);
