import { setTimeout as sleep } from "node:timers/promises";
import type { Row } from "../../rows/index.js";
import { followRequests } from "../database/requests.js";
import { DatabaseError } from "../database/sessions.js";
import { type Activity, failOnSilence } from "../database/silence.js";
import type { OnWait } from "../waits.js";
import { endSession, probeSession } from "./activity.js";
import type { Server } from "./connection.js";
import { explain, isLockTimeout } from "./errors.js";
import { settle } from "./settle.js";
import { streamed } from "./streaming.js";
import { type Cells, hangUp, openWire } from "./wire.js";

/** What closing may spend on tidying up. */
const CLOSING_MS = 2_000;

const closedError = () => new DatabaseError("DATABASE_UNAVAILABLE", "the connection was closed. Run again.");

/** One connection, which is always in a transaction. */
export async function openClient(server: Server, mode: "read" | "write", onWait?: OnWait) {
  const wire = await openWire(server, server.connectSeconds * 1000).catch((error) => Promise.reject(explain(error)));
  const { socket, connection } = wire;
  let tell = onWait;
  let [busy, closed] = [0, false];
  let probe = async (_signal: AbortSignal): Promise<Activity> => ({ state: "lost" });
  const { answer, answers, line } = followRequests((what) => tell?.(what), isLockTimeout);
  failOnSilence({ ...line, socket, server: server.place, probe: (signal) => probe(signal) });

  async function send(sql: string) {
    if (closed) throw closedError();
    busy++;
    try {
      return await answer(wire.ask(sql));
    } catch (error) {
      throw explain(error);
    } finally {
      busy--;
    }
  }
  const ask = async (sql: string) => (await send(sql)).rows;

  const facts = await settle(ask, mode).catch((error) => {
    socket.destroy();
    throw error;
  });
  const { own } = facts;
  probe = async (signal) => (own ? probeSession(server, own, signal) : { state: "unknown" });

  async function* stream(select: string, toRow: (cells: Cells) => Row) {
    if (closed) throw closedError();
    // A statement that is given up stays busy, since the server goes on with it.
    busy++;
    for await (const rows of answers(streamed(wire, select, toRow))) {
      yield rows;
      if (closed) throw closedError();
    }
    busy--;
  }

  /** `last` are statements to run first, if the connection is fit for them. */
  async function close(last: string[] = []): Promise<void> {
    if (closed) return;
    closed = true;
    if (socket.destroyed) return;
    if (busy > 0) {
      socket.destroy();
      if (own) await endSession(server, own, CLOSING_MS);
      return;
    }
    const tidying = async () => {
      for (const statement of last) await wire.ask(statement);
    };
    await Promise.race([tidying().catch(() => {}), sleep(CLOSING_MS, undefined, { ref: false })]);
    await hangUp(wire);
  }

  return {
    ...facts,
    mode,
    send,
    ask,
    stream,
    close,
    /** It follows the session's way with backslashes. */
    literal: (text: string) => connection.escape(text),
    tellWaits(listener: OnWait | undefined): void {
      tell = listener;
    },
  };
}

export type Client = Awaited<ReturnType<typeof openClient>>;
