// Which events are news, and what a webhook is told about them. Never an error's text, which may quote a row.

import { type PipelineEvent, readEvents } from "../audit/index.js";
import { counted } from "../base/index.js";
import type { Notice } from "../config/index.js";
import { type ChangeStats, totalChanges } from "../rows/index.js";
import { describeMissed, type Run, readRun } from "../runs/index.js";
import type { Db, NoticeCursor } from "../store/index.js";

/** Just under a day, so that a nightly pipeline that keeps failing says so every night. */
const REMINDER_MS = 23 * 3_600_000;

export type NoticeEvent = Extract<
  PipelineEvent,
  { type: "GateDecided" | "GroupHeld" | "RunFinished" | "ChangesMissed" }
>;

export interface News {
  notice?: Notice;
  /** The cursor's `failure` from here on. */
  failure: number | null;
  run: Run;
}

export async function judgeNews(db: Db, { pipelineId, failure }: NoticeCursor, event: NoticeEvent): Promise<News> {
  const run = await readRun(db, event.runId ?? "");
  if (event.type === "ChangesMissed") return { notice: "missed", failure, run };
  if (event.type !== "RunFinished") return { notice: "held", failure, run };
  const [announced] = failure === null ? [] : await readEvents(db, { pipelineId, after: failure - 1, limit: 1 });
  const { status } = event.data;
  if (status === "FAILED" && (!announced || event.at.getTime() - announced.at.getTime() > REMINDER_MS)) {
    return { notice: "failed", failure: event.position, run };
  }
  if (!announced || (status !== "SUCCEEDED" && status !== "HELD") || run.restoredSnapshot !== null)
    return { failure, run };
  // Deciding on an older run says nothing about what made a newer one fail.
  const recovered = run.sequence >= (await readRun(db, announced.runId ?? "")).sequence;
  return recovered ? { notice: "recovered", failure: null, run } : { failure, run };
}

/** Chat tools read `<…>` and `@name` as links and mentions. */
const plain = (text: string) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("@", "@\u200b");

function describeHold({ stats, reasons }: { stats: ChangeStats; reasons: string[] }, isGroup: boolean): string {
  const kinds = [counted(stats.inserts, "insert"), counted(stats.updates, "update"), counted(stats.deletes, "delete")];
  const rowless = isGroup ? "a change of tables or columns" : "a change of columns";
  const what = totalChanges(stats) === 0 ? rowless : kinds.filter((kind) => !kind.startsWith("0")).join(", ");
  return [`is held with ${what}`, ...reasons.map((reason) => reason.replace(/\.$/, ""))].join(". ");
}

export function noticeBody(
  pipeline: string,
  notice: Notice,
  event: NoticeEvent,
  run: Run,
  publicUrl: string,
  isGroup = false,
) {
  const hold = event.type === "GateDecided" || event.type === "GroupHeld" ? event.data : undefined;
  const missed = event.type === "ChangesMissed" ? event.data : undefined;
  const page = hold ? "gate" : `runs/${run.id}`;
  const name = encodeURIComponent(pipeline);
  const path = isGroup ? `?search=${name}.${hold ? "&show=held" : ""}` : `/${name}/${page}`;
  const url = `${publicUrl.replace(/\/+$/, "")}/pipelines${path}`;
  const failure =
    run.snapshot === null ? "failed before it had read its source" : "failed after it had read its source";
  const outcome = missed ? "had missed changes of its source" : notice === "failed" ? failure : "has recovered";
  const summary = hold ? describeHold(hold, isGroup) : outcome;
  return {
    id: `${run.id}:${event.position}`,
    event: notice,
    pipeline,
    ...(isGroup && { group: pipeline }),
    run: run.id,
    at: event.at.toISOString(),
    snapshot: run.snapshot,
    reasons: hold?.reasons ?? (missed ? [describeMissed(missed)] : notice === "failed" ? [`The run ${failure}`] : []),
    stats: (hold ?? missed)?.stats ?? run.stats,
    held: hold ? totalChanges(hold.stats) : 0,
    url,
    text: `${plain(`Rowtrail: ${pipeline} ${summary}.`)} ${url}`,
  };
}
