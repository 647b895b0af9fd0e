import { storedPipeline } from "../app/index.js";
import { figure, visible } from "../base/index.js";
import { retainedSnapshots, type Snapshot } from "../history/index.js";
import { type ListedGroupSnapshot, retainedGroupSnapshots } from "../runs/index.js";
import { keysetBatches } from "../store/index.js";
import { batchSizeOf, type ListOptions, printNewest } from "./lists.js";
import { withProjectToRead } from "./project.js";
import { describeStats } from "./summaries.js";
import { time } from "./text.js";

function toJson({ number, createdAt, runId, connectorId, rowCount, chunkCount, stats, label, digest }: Snapshot) {
  return {
    number,
    createdAt,
    run: runId,
    connectorId,
    rowCount,
    chunkCount,
    stats,
    label,
    digest: digest.toString("hex"),
  };
}

function groupToJson({ number, createdAt, runId, tables, rowCount, stats, label }: ListedGroupSnapshot) {
  return { number, createdAt, run: runId, tables, rowCount, stats, label };
}

const HEADINGS = ["Snapshot", "Sealed", "Rows", "Changes", "Pinned as"];

function cells(snapshot: Snapshot | ListedGroupSnapshot): string[] {
  const { createdAt, rowCount, stats, label } = snapshot;
  const pin = label === null ? "" : visible(label);
  return [String(snapshot.number), time(createdAt), figure(rowCount), describeStats(stats), pin];
}

export function snapshots(name: string, options: ListOptions): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const { id, isGroup } = await storedPipeline(project, name);
    if (isGroup) {
      const read = (last: ListedGroupSnapshot | undefined, limit: number) =>
        retainedGroupSnapshots(project.db, id, { before: last?.number, limit });
      const view = { headings: HEADINGS, cells, toJson: groupToJson, none: "The group has no snapshot yet." };
      return printNewest(keysetBatches(read, batchSizeOf(options)), options, view);
    }
    const read = (last: Snapshot | undefined, limit: number) =>
      retainedSnapshots(project.store.sql, id, { before: last?.number, limit });
    await printNewest(keysetBatches(read, batchSizeOf(options)), options, {
      headings: HEADINGS,
      cells,
      toJson,
      none: "The pipeline has no snapshot yet.",
    });
  });
}
