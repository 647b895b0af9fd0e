// How far a server has come, in a count that a primary and its replicas share.
import type { ReadFacts } from "../types.js";
import type { Client } from "./client.js";
import { numberOf } from "./errors.js";

type Position = ReadFacts["position"];

interface Standing {
  position: Position;
  isReplica: boolean;
}

/** The user lacks REPLICATION CLIENT, or this version calls the statement something else. */
const UNANSWERABLE = [1227, 1064];

/** Of MySQL's `uuid:1-7:9` and of MariaDB's `0-1-7`, each in a list. A failover adds to the list, and the count goes on. */
export function transactionsIn(gtids: string): bigint {
  let count = 0n;
  for (const part of gtids.split(/[,:\s]+/)) {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(part) ?? [];
    count += first && last ? BigInt(last) - BigInt(first) + 1n : BigInt(/^\d+-\d+-(\d+)$/.exec(part)?.[1] ?? 0);
  }
  return count;
}

async function onMariadb({ ask }: Client): Promise<Standing> {
  const rows = await ask(
    "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('gtid_current_pos', 'gtid_slave_pos', 'read_only', 'wsrep_on', 'wsrep_gtid_mode')",
  );
  const { gtid_current_pos: gtids, ...server } = Object.fromEntries(rows);
  // Each node of such a Galera cluster counts for itself.
  const isShared = server.wsrep_on !== "ON" || server.wsrep_gtid_mode === "ON";
  return {
    position: gtids && isShared ? { lineage: "mariadb", order: String(transactionsIn(gtids)) } : undefined,
    isReplica: Boolean(server.gtid_slave_pos) || server.read_only !== "OFF",
  };
}

async function statusOf({ send }: Client, what: string): Promise<Record<string, string> | undefined> {
  const answer = await send(`SHOW ${what} STATUS`).catch((error) =>
    UNANSWERABLE.includes(numberOf(error)) ? undefined : Promise.reject(error),
  );
  if (answer?.rows.length !== 1) return undefined;
  return Object.fromEntries(answer.fields.map(({ name }, at) => [name, answer.rows[0]?.[at] ?? ""]));
}

function inLog(lineage = "", file = "", offset = "0"): Position {
  const number = /\.(\d+)$/.exec(file)?.[1];
  return lineage && number ? { lineage, order: String((BigInt(number) << 48n) + BigInt(offset)) } : undefined;
}

async function onMysql(client: Client): Promise<Standing> {
  const [[mode, gtids, uuid, readOnly] = []] = await client.ask(
    "SELECT @@gtid_mode, @@global.gtid_executed, @@server_uuid, @@read_only",
  );
  if (mode === "ON")
    return { position: { lineage: "mysql", order: String(transactionsIn(gtids ?? "")) }, isReplica: readOnly === "1" };
  const copy = await statusOf(client, "REPLICA");
  if (copy)
    return { position: inLog(copy.Source_UUID, copy.Relay_Source_Log_File, copy.Exec_Source_Log_Pos), isReplica: true };
  const own = (await statusOf(client, "BINARY LOG")) ?? (await statusOf(client, "MASTER"));
  return { position: inLog(uuid ?? "", own?.File, own?.Position), isReplica: false };
}

/**
 * Call it before a snapshot starts, and its result afterwards. A replica's position is from before, and claims nothing
 * that the read lacks. A primary's is from after, so that a replica which has come that far has all that was read.
 */
export async function startPosition(client: Client): Promise<() => Promise<Position>> {
  const now = client.mariadb ? onMariadb : onMysql;
  const { position, isReplica } = await now(client);
  return async () => (isReplica || !position ? position : (await now(client)).position);
}
