// Gives a new session the settings that exact reads and strict writes need, whatever the server's own are.
import { randomUUID } from "node:crypto";
import type { Row } from "../../rows/index.js";
import { TIMING } from "../database/silence.js";
import { badgeOf, type OwnSession, WHICH_SERVER } from "./activity.js";
import { isConnectionLost } from "./errors.js";

/** These say how a user's SQL is read, so they stay. The others would alter values, or refuse some that a source has. */
const KEPT_MODES = /^(ANSI_QUOTES|PIPES_AS_CONCAT|NO_BACKSLASH_ESCAPES|IGNORE_SPACE|NO_UNSIGNED_SUBTRACTION)$/;
/** Rowtrail checks dates itself, and lets through only those invalid ones that a MySQL source holds. */
const OUR_MODES = ["STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "NO_ENGINE_SUBSTITUTION", "ALLOW_INVALID_DATES"];

const DAY_SECONDS = 86_400;

const SETTINGS = [
  "autocommit = 0",
  "completion_type = 0",
  "foreign_key_checks = 1",
  "unique_checks = 1",
  "sql_safe_updates = 0",
  "sql_auto_is_null = 0",
  "sql_big_selects = 1",
  "sql_quote_show_create = 1",
  "sql_select_limit = 18446744073709551615",
  "group_concat_max_len = 1073741824",

  // A slow run holds the server back, and a group's tables wait their turn.
  `net_write_timeout = ${DAY_SECONDS}`,
  `wait_timeout = ${DAY_SECONDS}`,
];

const FACTS = `SELECT @@version, @@sql_mode, DATABASE(), CURRENT_USER(), @@max_allowed_packet, @@lower_case_table_names, @@max_sort_length,
  TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW()), @@log_bin AND @@binlog_format = 'STATEMENT', ${WHICH_SERVER}
  /*!80013 , @@sql_require_primary_key */ LIMIT 1`;

/** Outside these hours, not every server takes it. */
function offsetOf(minutes: number): string {
  if (minutes <= -13 * 60 || minutes > 13 * 60) return "+00:00";
  const [hours, rest] = [Math.floor(Math.abs(minutes) / 60), Math.abs(minutes) % 60];
  return `${minutes < 0 ? "-" : "+"}${hours}:${String(rest).padStart(2, "0")}`;
}

export async function settle(ask: (sql: string) => Promise<Row[]>, mode: "read" | "write") {
  // A server can overrule the login's character set, by a setting or with init_connect.
  await ask("SET NAMES utf8mb4 COLLATE utf8mb4_general_ci");
  const [facts = []] = await ask(FACTS);
  const [
    version = "",
    modes = "",
    database = "",
    user = "",
    packet,
    folds,
    sortLength,
    minutes,
    byStatement,
    server = "",
    needsKeys,
  ] = facts.map((fact) => fact ?? "");
  const mariadb = /mariadb/i.test(version);
  const lockSeconds = Math.ceil(TIMING.lockMs / 1000);
  const zone = offsetOf(Number(minutes));
  const settings = [
    ...SETTINGS,
    `sql_mode = '${[...modes.split(",").filter((each) => KEPT_MODES.test(each)), ...OUR_MODES].join(",")}'`,
    // GROUP BY looks no further into a key.
    `max_sort_length = ${Math.max(Number(sortLength), 4096)}`,
    `lock_wait_timeout = ${lockSeconds}`,
    `innodb_lock_wait_timeout = ${lockSeconds}`,
    // The server's clock, without the hour that comes twice in autumn: two moments in it would compare as equal.
    mode === "write" && `time_zone = '${zone}'`,
    // It would give `AB` the answer that it remembers for `ab`.
    mariadb && "optimizer_switch = 'subquery_cache=off'",
    // Other warnings mustn't crowd out the one that says a result is incomplete. On MySQL this takes a special right.
    mariadb && "max_error_count = 65535",
  ];
  await ask(`SET SESSION ${settings.filter(Boolean).join(", ")}`);
  // A binary log of statements can't record writes under READ COMMITTED.
  const writes = `${byStatement === "1" ? "REPEATABLE READ" : "READ COMMITTED"}, READ WRITE`;
  await ask(`SET SESSION TRANSACTION ISOLATION LEVEL ${mode === "read" ? "REPEATABLE READ, READ ONLY" : writes}`);

  const token = `rowtrail ${randomUUID()}`;
  // A Galera cluster may have no named locks.
  const own = await ask(`DO GET_LOCK('${token}', 0), GET_LOCK(${badgeOf("CONNECTION_ID()")}, 0)`).then(
    (): OwnSession => ({ token, server }),
    (error) => (isConnectionLost(error) ? Promise.reject(error) : undefined),
  );
  const [major = 0, minor = 0] = version.split(".").map(Number);
  return {
    mariadb,
    database,
    own,
    zone,
    /** As `name@host`. */
    user,
    /** The longest statement that the server takes, in bytes. */
    packet: Number(packet),
    foldsNames: folds !== "0",
    needsKeys: needsKeys === "1",
    normalizesJson: mariadb && major * 100 + minor >= 1007,
    /** It takes no two texts for equal, not even `a` and `a `. */
    exactCollation: mariadb ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin",
  };
}
