// On a replica set a delivery is one transaction, unless it passes the server's limits on their time and size.

import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ClientSession } from "mongodb";
import { codeOf, counted } from "../../base/index.js";
import { causeOf, DatabaseError, outcomeUnknown } from "../database/sessions.js";
import { TIMING } from "../database/silence.js";
import { type Spool, withSpool } from "../spool.js";
import { OUTCOME_UNKNOWN, type Witness, type Write } from "../types.js";
import { waitReporter } from "../waits.js";
import { aboutRow, addressIn, fieldsFor } from "./addresses.js";
import { createCollection, DURABLE, type Found, findWritable, followKey, PRIMARY, renameFields } from "./collection.js";
import { planEdits, type Refuse } from "./edits.js";
import { serverCode, TOO_LARGE_FOR_CACHE } from "./errors.js";
import { send } from "./send.js";
import { currentOps, type Place, type Server, withServer } from "./server.js";
import type { CollectionSettings } from "./settings.js";
import { load, type Piece, refuseTaken, stage } from "./staging.js";
import { collectionWitness, hashesOnServer, type Tally, tallier } from "./witness.js";

/** A transaction takes no further batch past these. By default the server ends one after 60 seconds. Tests lower them. */
export const TRANSACTION = { seconds: 30, edits: 100_000, bytes: 64 * 1024 * 1024 };
const ATTEMPTS = 5;
const LOCK_PATIENCE_SECONDS = 3;

interface Delivering {
  server: Server;
  settings: CollectionSettings;
  write: Write;
  spool: Spool;
  pieces: Piece[];
  found: Found | undefined;
  created: boolean;
  /** Undefined if no witness can come of it. */
  onServer: boolean | undefined;
  othersChecked: boolean;
}

/** What one transaction has done so far. */
interface Progress extends Tally {
  pieces: number;
  edits: number;
  bytes: number;
}

/** MongoDB has no locks to take. A transaction with our mark is an earlier delivery's, whose process has lost the lease. */
async function takeTurn(server: Server, mark: string, { confirm, signal }: Write): Promise<void> {
  const report = waitReporter(signal);
  const open = { appName: { $regex: `^rowtrail \\S+ ${mark}$` }, transaction: { $exists: true } };
  for (let tenths = 0; ; tenths++) {
    // Some hosted services refuse the question. A conflict between the two transactions still stops one.
    const earlier = await server.ask(currentOps(server, open).catch(() => []));
    if (earlier.length === 0) return report(null);
    report("an earlier delivery to let go of its lock");
    if (tenths >= LOCK_PATIENCE_SECONDS * 10) {
      await confirm();
      await server.ask(
        server.client.db("admin").command({ killSessions: earlier.map(({ lsid }) => ({ id: lsid.id })) }),
      );
      return report(null);
    }
    await sleep(TIMING.secondMs / 10);
  }
}

async function writePiece(delivering: Delivering, piece: Piece, session: ClientSession, progress: Progress) {
  const { server, settings, spool, write, found, created, onServer } = delivering;
  const { fields } = piece;
  const work = { server, settings, session, fields, shape: piece.write, collation: found?.collation, created };
  const { action, rows, added } = await load(spool, piece, write.signal);
  const refuse: Refuse = (at, error) => {
    throw aboutRow(fields, action === "delete" ? (rows[at] ?? []) : addressIn(fields, rows[at] ?? []), error);
  };
  const planned = await planEdits(work, action, rows, refuse);
  if (rows.length - planned.found < added && !delivering.othersChecked) {
    await refuseTaken(spool, delivering.pieces, write.signal);
    delivering.othersChecked = true;
  }
  async function account(sign: number, without: string): Promise<void> {
    const ids = planned.edits.flatMap(({ action, id }) => (action === without ? [] : [id]));
    if (onServer === undefined || ids.length === 0) return;
    const { rows, sum } = await tallier(server, settings, onServer, session)({ _id: { $in: ids } });
    progress.rows += sign * rows;
    progress.sum += BigInt(sign) * sum;
  }
  await account(-1, "create");
  await send(work, planned.edits, refuse);
  await account(1, "delete");
  progress.pieces++;
  progress.edits += planned.edits.length;
  for (const { bytes } of planned.edits) progress.bytes += bytes;
}

/** Writes as many of these pieces as fit one transaction. */
async function transact(delivering: Delivering, pieces: readonly Piece[], progress: Progress): Promise<void> {
  const { server, settings, write } = delivering;
  const session = server.client.startSession();
  session.startTransaction({ ...PRIMARY, readConcern: { level: "local" }, writeConcern: DURABLE });
  const deadline = performance.now() + TRANSACTION.seconds * 1000;
  try {
    if (!delivering.found) await createCollection({ server, settings, session }, write.key);
    for (const piece of pieces) {
      await writePiece(delivering, piece, session, progress);
      if (progress.edits >= TRANSACTION.edits || progress.bytes >= TRANSACTION.bytes || performance.now() > deadline)
        break;
    }
    await write.confirm();
    write.signal.throwIfAborted();
  } catch (error) {
    await Promise.race([session.abortTransaction().catch(() => {}), sleep(2_000, undefined, { ref: false })]);
    throw error;
  }
  await server.ask(session.commitTransaction()).catch((error) => {
    const labels: string[] = error?.cause?.errorLabels ?? [];
    throw labels.includes("TransientTransactionError") ? error : outcomeUnknown(error?.cause ?? error);
  });
}

/** Gives what all the transactions have added to the witness. */
async function writeAll(delivering: Delivering): Promise<Tally> {
  const { server, settings, write, pieces } = delivering;
  const total = { rows: 0, sum: 0n };
  let [done, written, most, attempt] = [0, 0, pieces.length, 1];
  try {
    do {
      const progress = { rows: 0, sum: 0n, pieces: 0, edits: 0, bytes: 0 };
      try {
        await transact(delivering, pieces.slice(done, done + most), progress);
      } catch (error) {
        const isTooLarge = serverCode(error) === TOO_LARGE_FOR_CACHE && progress.pieces > 0;
        if (!isTooLarge && (codeOf(error) !== "DATABASE_BUSY" || attempt === ATTEMPTS)) throw error;
        // A conflict that comes back may be the server's way of saying that its cache or its time is full.
        if (isTooLarge || (attempt > 2 && progress.pieces > 1)) most = Math.ceil(progress.pieces / 2);
        if (!isTooLarge) await sleep((attempt++ * TIMING.secondMs) / 2);
        continue;
      }
      [done, written, attempt] = [done + progress.pieces, written + progress.edits, 1];
      total.rows += progress.rows;
      total.sum += progress.sum;
      delivering.found ??= await findWritable(server, settings.collection).catch((error) =>
        Promise.reject(outcomeUnknown(error)),
      );
    } while (done < pieces.length || !delivering.found);
  } catch (error) {
    if (written === 0 || codeOf(error) === OUTCOME_UNKNOWN) throw error;
    const cause = causeOf(write.signal.aborted ? write.signal.reason : error);
    const message = `the delivery is too large for one transaction, and stopped after ${counted(written, "change")}: ${cause}. The next run goes on from there.`;
    throw new DatabaseError(OUTCOME_UNKNOWN, message, { transient: true, cause: error });
  }
  return total;
}

export function deliver(place: Place, settings: CollectionSettings, write: Write): Promise<Witness | null> {
  const mark = hash("sha256", `${write.lock} ${settings.collection}`).slice(0, 32);
  async function through(server: Server, spool: Spool): Promise<Witness | null> {
    const pieces: Piece[] = [];
    for (const each of write.first ? [write.first, write] : [write])
      pieces.push(...(await stage(spool, each, fieldsFor(server.driver, each))));
    await takeTurn(server, mark, write);
    const found = await findWritable(server, settings.collection);
    const renames = (write.first ?? write).renames ?? [];
    if (found && (renames.length > 0 || write.otherKeys?.length)) {
      // Indexes can't change in a transaction. Both steps are harmless to repeat.
      await write.confirm();
      await renameFields({ server, settings }, { ...write, renames });
      await followKey({ server, settings }, write);
    }
    const earlier = found
      ? collectionWitness.safeParse(renames.length > 0 ? null : write.witness).data
      : { onServer: await hashesOnServer(server), rows: 0, sum: "0" };
    const onServer = earlier?.onServer;
    const delivering = {
      server,
      settings,
      write,
      spool,
      pieces,
      found,
      created: !found,
      onServer,
      othersChecked: false,
    };
    const { rows, sum } = await writeAll(delivering);
    const collection = delivering.found?.uuid ?? "";
    return earlier
      ? { collection, ...earlier, rows: earlier.rows + rows, sum: String(BigInt(earlier.sum) + sum) }
      : null;
  }
  return withSpool((spool) =>
    withServer(place, write.signal, (server) => through(server, spool), mark).finally(spool.close),
  );
}
