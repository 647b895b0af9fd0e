// A transaction's time is short, so a delivery's rows are fetched and checked before it starts.

import type { Row } from "../../rows/index.js";
import { firstSightings } from "../../transformers/index.js";
import { DatabaseError } from "../database/sessions.js";
import type { Spool } from "../spool.js";
import { type TableWrite, TOO_LARGE_TO_COMMIT } from "../types.js";
import { aboutRow, addressIn, addressText, type Fields } from "./addresses.js";

/** Rows of one kind, and for upserts how many of them the plan took for new. */
export interface Batch {
  action: "delete" | "upsert";
  rows: Row[];
  added: number;
}

/** Where a batch is kept. */
export interface Piece {
  write: TableWrite;
  fields: Fields;
  index: number;
}

/** A transaction takes no further batch past these. By default the server ends one after 60 seconds. Tests lower them. */
export const TRANSACTION = { seconds: 30, rows: 100_000, characters: 64 * 1024 * 1024 };

export const tooLarge = (cause?: unknown) =>
  new DatabaseError(TOO_LARGE_TO_COMMIT, "the changes don't fit one transaction. Make fewer at a time.", { cause });

const collision = (message: string) =>
  new DatabaseError("KEY_COLLISION", `${message} List more uniqueFields, or correct the source.`);

/** Gives the pieces in the order to write them: deletes first. */
export async function stage(spool: Spool, write: TableWrite, fields: Fields): Promise<Piece[]> {
  const pieces = { delete: [] as Piece[], upsert: [] as Piece[] };
  const isNew = firstSightings();
  let [rows, characters] = [0, 0];
  async function keep(batch: Batch): Promise<void> {
    if (batch.rows.length === 0) return;
    if (rows >= TRANSACTION.rows || characters >= TRANSACTION.characters) throw tooLarge();
    const text = JSON.stringify(batch);
    [rows, characters] = [rows + batch.rows.length, characters + text.length];
    pieces[batch.action].push({ write, fields, index: spool.count() });
    await spool.add(text);
  }
  for await (const { upserts, deletes, added = 0 } of write.batches) {
    for (const row of upserts) {
      const address = addressIn(fields, row);
      try {
        if (!isNew(addressText(fields, address)))
          throw collision("two rows have this, which must address one document.");
        for (const field of fields.all) field.write(row[field.at] ?? null);
      } catch (error) {
        throw error instanceof DatabaseError ? aboutRow(fields, address, error) : error;
      }
    }
    await keep({ action: "delete", rows: deletes, added: 0 });
    await keep({ action: "upsert", rows: upserts, added });
  }
  return [...pieces.delete, ...pieces.upsert];
}

export async function load(spool: Spool, { index }: Piece, signal: AbortSignal): Promise<Batch> {
  return (await spool.replay<Batch>(JSON.parse, signal, index, index + 1).next()).value;
}

/** A new row that is there already may be our own, as in a repeated delivery. Only the pipeline's other rows can tell. */
export async function refuseTaken(spool: Spool, pieces: readonly Piece[], signal: AbortSignal): Promise<void> {
  const { write, fields } = pieces.at(-1) ?? {};
  if (!write?.others || !fields) return;
  const isNew = firstSightings();
  for await (const addresses of write.others()) for (const address of addresses) isNew(addressText(fields, address));
  for (const piece of pieces.filter((each) => each.write === write)) {
    const { action, rows } = await load(spool, piece, signal);
    const addresses = action === "upsert" ? rows.map((row) => addressIn(fields, row)) : [];
    const taken = addresses.find((address) => !isNew(addressText(fields, address)));
    if (taken) throw aboutRow(fields, taken, collision("it would overwrite another of the pipeline's rows."));
  }
}
