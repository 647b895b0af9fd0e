import { storedPipeline } from "../app/index.js";
import { figure, visible } from "../base/index.js";
import { retainedSnapshots, type Snapshot } from "../history/index.js";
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

function cells(snapshot: Snapshot): string[] {
  const { createdAt, rowCount, stats, label } = snapshot;
  const pin = label === null ? "" : visible(label);
  return [String(snapshot.number), time(createdAt), figure(rowCount), describeStats(stats), pin];
}

export function snapshots(name: string, options: ListOptions): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const { id } = await storedPipeline(project, name);
    const read = (last: Snapshot | undefined, limit: number) =>
      retainedSnapshots(project.store.sql, id, { before: last?.number, limit });
    await printNewest(keysetBatches(read, batchSizeOf(options)), options, {
      headings: ["Snapshot", "Sealed", "Rows", "Changes", "Pinned as"],
      cells,
      toJson,
      none: "The pipeline has no snapshot yet.",
    });
  });
}
