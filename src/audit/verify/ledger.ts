import { IdSet } from "../../base/index.js";
import { unpackIds } from "../../history/index.js";
import type { BlankedVersions, Db, EventData, Sql, Transaction } from "../../store/index.js";
import { type ChainEnd, type ChainedEvent, chainedEvents, placeOf } from "./chain.js";
import { Finding } from "./finding.js";

/** What a pipeline's verified events say that the rest of the store must be like. */
export class Ledger {
  readonly pipelineId: number;
  readonly end: ChainEnd = { position: 0, hash: "" };
  events = 0;
  sealedSnapshot = 0;
  paused = false;
  name: string | undefined;
  readonly formerNames: string[] = [];
  retention: EventData["RetentionChanged"] | undefined;
  /** The latest cutoff that plan entries were pruned at. */
  prunedBefore = new Date(0);
  readonly purged = new IdSet();
  readonly labels = new Map<number, string | null>();
  readonly blankedVersions = new IdSet();
  readonly prunedVersions = new IdSet();
  /** The erasures in force, and whether each keeps the destination's row. */
  readonly erasures = new Map<string, boolean>();
  /** The positions of the erasures that deleted plan entries. */
  readonly planErasures: number[] = [];
  /** The events whose notes an erasure blanked, and those that were seen without theirs. */
  readonly erasedNotes = new Set<number>();
  readonly missingNotes = new Set<number>();

  /** Those of the wanted hashes that an event has. */
  readonly foundHashes = new Set<string>();

  readonly #sql: Sql;
  readonly #wantedHashes: ReadonlySet<string>;

  constructor(sql: Sql, pipelineId: number, wantedHashes: ReadonlySet<string>) {
    this.#sql = sql;
    this.pipelineId = pipelineId;
    this.#wantedHashes = wantedHashes;
  }

  async catchUp(db: Db): Promise<void> {
    for await (const event of chainedEvents(db, this.pipelineId, this.end)) {
      this.events++;
      if (this.#wantedHashes.has(this.end.hash)) this.foundHashes.add(this.end.hash);
      if (event.noteDigest !== null && event.note === null) this.missingNotes.add(event.position);
      this.#apply(event);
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

  /** How many entries a plan may have lost to erasures since an event: one to each. */
  erasuresSince(position: number): number {
    return this.planErasures.length - 1 - this.planErasures.findLastIndex((erasure) => erasure < position);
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
      case "SnapshotPinned":
        this.labels.set(event.data.number, event.data.label);
        break;
      case "HistoryPruned":
        for (const id of this.#blank(event, event.data)) this.prunedVersions.add(id);
        if (event.data.planEntries > 0 && new Date(event.data.before) > this.prunedBefore) {
          this.prunedBefore = new Date(event.data.before);
        }
        break;
      case "RowErased":
        this.#blank(event, event.data);
        this.erasures.set(event.data.erasure, event.data.keepDestination ?? true);
        for (const position of unpackIds(event.data.notePositions)) this.erasedNotes.add(position);
        if (event.data.planEntries > 0) this.planErasures.push(event.position);
        break;
      case "RowReadmitted":
        this.erasures.delete(event.data.erasure);
        break;
      case "SchedulePauseChanged":
        this.paused = event.data.paused;
        break;
      case "PipelineRenamed":
        this.name = event.data.to;
        this.formerNames.push(event.data.from);
        break;
      case "RetentionChanged":
        this.retention = event.data;
        break;
    }
  }
}
