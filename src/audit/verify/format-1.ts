// A head that was kept from 1.0.0 vouches for what its events say. So what the upgrade found must agree with them.

import { isDeepStrictEqual } from "node:util";
import type { GateVerdict } from "../../delivery/index.js";
import { erasureDigest } from "../../history/index.js";
import { totalChanges } from "../../rows/index.js";
import type { Effect, Values } from "../../store/index.js";
import type { PipelineEvent } from "../events.js";
import { aOrAn, Finding, placeOfRow } from "./finding.js";

const VERDICT_BEHIND: Record<string, GateVerdict> = {
  APPROVED: "APPROVED",
  DELIVERED: "APPROVED",
  HELD: "HELD",
  WITHHELD: "REJECTED",
};

/** Tables in which an event made every row. */
const WHOLLY_KNOWN = ["runs", "retained_snapshots"];

export function createFormat1Check() {
  const said = new Map<string, Values>([["pauses", { paused: false }]]);
  const decisions = new Map<unknown, { verdict: GateVerdict; byPerson: boolean; left: number }>();
  const erasures = new Set<string>();
  let secret: Buffer = Buffer.alloc(0);
  const say = (row: string, values: Values) => void said.set(row, { ...said.get(row), ...values });

  function hear({ type, data, runId, subject }: PipelineEvent): undefined {
    const run = `runs ${runId}`;
    if (type === "RunQueued") say(run, { triggeredBy: data.triggeredBy, status: "QUEUED", supersededBy: null });
    if (type === "RunStarted") say(run, { status: "RUNNING" });
    if (type === "RunRequeued") say(run, { status: "QUEUED" });
    if (type === "RunFinished") say(run, { status: data.status, supersededBy: data.supersededBy ?? null });
    if (type === "RunFinished" && data.cancelledBy) say(run, { cancelledBy: data.cancelledBy });
    if (type === "RunStarted") delete said.get(run)?.cancelledBy;
    if (type === "SnapshotSealed") say(`retained_snapshots ${data.number}`, { label: null });
    if (type === "SnapshotPinned") say(`retained_snapshots ${data.number}`, { label: data.label });
    if (type === "SnapshotPurged") said.delete(`retained_snapshots ${data.number}`);
    if (type === "DeliveryStarted") say(`deliveries ${subject}`, { runId, stats: data.stats, deliveredAt: null });
    if (type === "Delivered") delete said.get(`deliveries ${subject}`)?.deliveredAt;
    if (type === "DeliveryRolledBack") said.delete(`deliveries ${subject}`);
    if (type === "PipelineRenamed") say("pipelines", { name: data.to });
    if (type === "RetentionChanged") say("settings", { retention: data.snapshots, historyDays: data.historyDays });
    if (type === "SchedulePauseChanged") say("pauses", { paused: data.paused });
    if (type === "RowErased" && "erasure" in data) erasures.add(String(data.erasure));
    if (type === "GateDecided") {
      decisions.set(subject, {
        verdict: data.verdict,
        byPerson: data.decidedBy !== null,
        left: totalChanges(data.stats),
      });
    }
  }

  function agrees(table: string, name: string, row: Values): boolean {
    if (table === "pipelines") secret = row.erasureSecret as Buffer;
    if (table === "erasures") return erasures.delete(erasureDigest(secret, row.keyHmac as Buffer));
    if (table === "plan_groups") {
      const decision = decisions.get(row.decisionId);
      if (!decision) return false;
      decision.left -= Number(row.count);
      return (
        decision.verdict === VERDICT_BEHIND[String(row.state)] &&
        decision.byPerson === row.byPerson &&
        decision.left >= 0
      );
    }
    const values = said.get(name);
    said.delete(name);
    if (!values) return !WHOLLY_KNOWN.includes(table);
    return Object.entries(values).every(([member, value]) => isDeepStrictEqual(row[member], value));
  }

  function compare(effects: readonly Effect[], last: boolean): void {
    for (const effect of effects) {
      if (effect.action === "update") continue;
      const {
        projection: { table, noun },
        key,
        values,
      } = effect;
      if (agrees(table, key === null ? table : `${table} ${key}`, values)) continue;
      throw new Finding(
        `${aOrAn(noun)} was altered before the upgrade: the events of 1.0.0 say otherwise`,
        placeOfRow(table, key, values),
      );
    }
    const [lost] = [...said.keys(), ...(erasures.size > 0 ? ["erasures"] : [])];
    if (last && lost)
      throw new Finding(`A row that the events of 1.0.0 tell of was removed before the upgrade (${lost})`);
  }

  return { hear, compare };
}
