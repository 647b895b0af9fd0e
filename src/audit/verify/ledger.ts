import { IdSet } from "../../base/index.js";
import { type BlankedVersions, unpackIds } from "../../history/index.js";
import type { Db, Effect, Sql, Transaction } from "../../store/index.js";
import { createReplay } from "../replay.js";
import { type ChainEnd, type ChainedEvent, chainedEvents, placeOf } from "./chain.js";
import { createExpectations } from "./expected.js";
import { Finding } from "./finding.js";

/** How far a clock that is being corrected may jump back. */
const CLOCK_STEP_MS = 60_000;

/** What a pipeline's verified events say that the rest of the store must be like. */
export class Ledger {
  readonly pipelineId: number;
  readonly end: ChainEnd = { position: 0, hash: "" };
  readonly replay = createReplay();
  readonly expected: ReturnType<typeof createExpectations>;
  events = 0;
  sealedSnapshot = 0;
  readonly formerNames: string[] = [];
  readonly purged = new IdSet();
  readonly blankedVersions = new IdSet();
  readonly prunedVersions = new IdSet();
  readonly erasedEntries = new IdSet();
  /** Each as its copy's id and its number. */
  readonly erasedKeptRows = new Set<string>();
  /** The events whose notes an erasure blanked, and those that were seen without theirs. */
  readonly erasedNotes = new Set<number>();
  readonly missingNotes = new Set<number>();
  /** Those of the wanted hashes that an event has. */
  readonly foundHashes = new Set<string>();
  readonly #sql: Sql;
  readonly #wantedHashes: ReadonlySet<string>;
  readonly #groups = new IdSet();
  #headTime = Number.NEGATIVE_INFINITY;

  constructor(sql: Sql, pipelineId: number, wantedHashes: ReadonlySet<string>) {
    this.#sql = sql;
    this.pipelineId = pipelineId;
    this.expected = createExpectations(pipelineId);
    this.#wantedHashes = wantedHashes;
  }

  async catchUp(db: Db): Promise<void> {
    for await (const event of chainedEvents(db, this.pipelineId, this.end)) {
      this.#compareWithHeads(event);
      if (event.noteDigest !== null && event.note === null) this.missingNotes.add(event.position);
      const effects = this.replay.effectsOf(event);
      this.#apply(event);
      for (const effect of effects) this.#expect(event, effect);
      if (++this.events % 100 === 0) await this.expected.makeRoom(db);
    }
  }

  /**
   * Reads the store as it is at one moment, with the ledger brought to that same moment. State is written with its
   * event, so the two must agree whatever else is going on, and no transaction has to be long.
   */
  async atOneMoment<T>(read: (tx: Transaction) => Promise<T>): Promise<T> {
    const { result } = await this.#sql.begin("isolation level repeatable read read only", async (tx) => {
      await this.catchUp(tx);
      return { result: await read(tx) };
    });
    return result;
  }

  /** For a check that may take long. Only if it fails, which other work can cause, is it made at one moment. */
  async patiently(check: (db: Db) => Promise<void>): Promise<void> {
    await check(this.#sql).catch((error: unknown) =>
      error instanceof Finding ? this.atOneMoment(check) : Promise.reject(error),
    );
  }

  /** Whoever appends can choose an event's time, and so could date a run anew that a head vouches for. */
  #compareWithHeads(event: ChainedEvent): void {
    if (event.at.getTime() < this.#headTime - CLOCK_STEP_MS) {
      const cause = "is dated before the head that it follows: it was backdated, or the store's clock was set back";
      throw new Finding(`Event ${event.position} (${event.type}) ${cause}`, placeOf(event));
    }
    if (!this.#wantedHashes.has(this.end.hash)) return;
    this.foundHashes.add(this.end.hash);
    this.#headTime = event.at.getTime();
  }

  /** A decision names groups by their ids, so no id may come to mean other changes. */
  #expect(event: ChainedEvent, effect: Effect): void {
    if (effect.action === "add" && effect.projection.table === "plan_groups") {
      if (this.#groups.has(Number(effect.key))) {
        throw new Finding(`Event ${event.position} (${event.type}) forms a group of changes again`, placeOf(event));
      }
      this.#groups.add(Number(effect.key));
    }
    this.expected.expect(effect);
  }

  #blank(event: ChainedEvent, { versions, versionIds }: BlankedVersions): number[] {
    const ids = unpackIds(versionIds);
    if (ids.length !== versions) {
      throw new Finding(`Event ${event.position} (${event.type}) doesn't list the versions it counts`, placeOf(event));
    }
    for (const id of ids) this.blankedVersions.add(id);
    return ids;
  }

  #apply(event: ChainedEvent): void {
    if (event.type === "RowErased" || event.type === "NotesErased") {
      for (const position of unpackIds(event.data.notePositions)) this.erasedNotes.add(position);
    }
    switch (event.type) {
      case "SnapshotSealed":
        if (event.data.number !== ++this.sealedSnapshot) {
          throw new Finding(`Event ${event.position} seals a snapshot out of turn`, placeOf(event));
        }
        break;
      case "SnapshotPurged":
        this.purged.add(event.data.number);
        this.#blank(event, event.data);
        break;
      case "HistoryPruned":
        for (const id of this.#blank(event, event.data)) this.prunedVersions.add(id);
        break;
      case "RowErased":
        this.#blank(event, event.data);
        break;
      case "PlansErased":
        for (const id of unpackIds(event.data.entries)) this.erasedEntries.add(id);
        for (const { id, rows } of event.data.copies)
          for (const row of unpackIds(rows)) this.erasedKeptRows.add(`${id} ${row}`);
        break;
      case "PipelineRenamed":
        this.formerNames.push(event.data.from);
        break;
    }
  }
}
