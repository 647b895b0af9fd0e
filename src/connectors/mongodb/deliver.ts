// On a replica set a delivery is one transaction. One that passes the server's limits is given up whole.

import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ClientSession } from "mongodb";
import { codeOf } from "../../base/index.js";
import { outcomeUnknown } from "../database/sessions.js";
import { TIMING } from "../database/silence.js";
import { type Spool, withSpool } from "../spool.js";
import type { Witness, Write } from "../types.js";
import { waitReporter } from "../waits.js";
import { aboutRow, addressIn, fieldsFor } from "./addresses.js";
import { createCollection, DURABLE, type Found, findWritable, followKey, PRIMARY, renameFields } from "./collection.js";
import { planEdits, type Refuse } from "./edits.js";
import { serverCode, TOO_LARGE_FOR_CACHE } from "./errors.js";
import { send } from "./send.js";
import { currentOps, type Place, type Server, withServer } from "./server.js";
import type { CollectionSettings } from "./settings.js";
import { load, type Piece, refuseTaken, stage, TRANSACTION, tooLarge } from "./staging.js";
import { collectionWitness, hashesOnServer, type Tally, tallier } from "./witness.js";

const ATTEMPTS = 5;
const LOCK_PATIENCE_SECONDS = 3;

interface Delivering {
  server: Server;
  settings: CollectionSettings;
  write: Write;
  spool: Spool;
  pieces: Piece[];
  found: Found | undefined;
  /** Undefined if no witness can come of it. */
  onServer: boolean | undefined;
  othersChecked: boolean;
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

async function writePiece(delivering: Delivering, piece: Piece, session: ClientSession, tally: Tally) {
  const { server, settings, spool, write, found, onServer } = delivering;
  const { fields } = piece;
  const work = { server, settings, session, fields, shape: piece.write, collation: found?.collation, created: !found };
  const { action, rows, added } = await load(spool, piece, write.signal);
  const refuse: Refuse = (at, error) => {
    throw aboutRow(fields, action === "delete" ? (rows[at] ?? []) : addressIn(fields, rows[at] ?? []), error);
  };
  const planned = await planEdits(work, action, rows, refuse, added);
  if (rows.length - planned.found < added && !delivering.othersChecked) {
    await refuseTaken(spool, delivering.pieces, write.signal);
    delivering.othersChecked = true;
  }
  async function account(sign: number, without: string): Promise<void> {
    const ids = planned.edits.flatMap(({ action, id }) => (action === without ? [] : [id]));
    if (onServer === undefined || ids.length === 0) return;
    const { rows, sum } = await tallier(server, settings, onServer, session)({ _id: { $in: ids } });
    tally.rows += sign * rows;
    tally.sum += BigInt(sign) * sum;
  }
  await account(-1, "create");
  await send(work, planned.edits, refuse);
  await account(1, "delete");
}

/** Gives what the transaction has added to the witness. */
async function transact(delivering: Delivering): Promise<Tally> {
  const { server, settings, write, pieces } = delivering;
  const tally = { rows: 0, sum: 0n };
  const session = server.client.startSession();
  session.startTransaction({ ...PRIMARY, readConcern: { level: "local" }, writeConcern: DURABLE });
  const deadline = performance.now() + TRANSACTION.seconds * 1000;
  try {
    if (!delivering.found) await createCollection({ server, settings, session }, write.key);
    for (const piece of pieces) {
      if (performance.now() > deadline) throw tooLarge();
      await writePiece(delivering, piece, session, tally);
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
  return tally;
}

async function pastConflicts(delivering: Delivering): Promise<Tally> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await transact(delivering);
    } catch (error) {
      if (serverCode(error) === TOO_LARGE_FOR_CACHE) throw tooLarge(error);
      if (codeOf(error) !== "DATABASE_BUSY" || attempt === ATTEMPTS) throw error;
      // A conflict that comes back may be the server's way of saying that its cache or its time is full.
      if (attempt > 2 && delivering.pieces.length > 2) throw tooLarge(error);
      await sleep((attempt * TIMING.secondMs) / 2);
    }
  }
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
      onServer,
      othersChecked: false,
    };
    const { rows, sum } = await pastConflicts(delivering);
    const written =
      found ??
      (await findWritable(server, settings.collection).catch((error) => Promise.reject(outcomeUnknown(error))));
    const collection = written?.uuid ?? "";
    return earlier
      ? { collection, ...earlier, rows: earlier.rows + rows, sum: String(BigInt(earlier.sum) + sum) }
      : null;
  }
  return withSpool((spool) =>
    withServer(place, write.signal, (server) => through(server, spool), mark).finally(spool.close),
  );
}
