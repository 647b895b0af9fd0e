import { storedPipeline } from "../app/index.js";
import { figure, visible } from "../base/index.js";
import { changedSnapshots, retainedSnapshots, type Snapshot } from "../history/index.js";
import { changedGroupSnapshots, type ListedGroupSnapshot, retainedGroupSnapshots } from "../runs/index.js";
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

/** Where purged snapshots are listed, each says whether it is one. */
function viewOf<Listed extends Snapshot | ListedGroupSnapshot>(
  json: (item: Listed) => object,
  kind: string,
  changed: boolean,
) {
  const none = `The ${kind} has no snapshot ${changed ? "with changes" : "yet"}.`;
  if (!changed) return { headings: HEADINGS, cells, toJson: json, none };
  const isRetained = (item: Listed) => !("retained" in item) || item.retained;
  return {
    headings: [...HEADINGS, "Purged"],
    cells: (item: Listed) => [...cells(item), isRetained(item) ? "" : "yes"],
    toJson: (item: Listed) => ({ ...json(item), retained: isRetained(item) }),
    none,
  };
}

export function snapshots(name: string, options: ListOptions & { changed?: boolean }): Promise<void> {
  return withProjectToRead(options, async (project) => {
    const { id, isGroup } = await storedPipeline(project, name);
    const { changed = false } = options;
    if (isGroup) {
      const read = (last: ListedGroupSnapshot | undefined, limit: number): Promise<ListedGroupSnapshot[]> =>
        (changed ? changedGroupSnapshots : retainedGroupSnapshots)(project.db, id, { before: last?.number, limit });
      return printNewest(keysetBatches(read, batchSizeOf(options)), options, viewOf(groupToJson, "group", changed));
    }
    const read = (last: Snapshot | undefined, limit: number) =>
      (changed ? changedSnapshots : retainedSnapshots)(project.store.sql, id, { before: last?.number, limit });
    await printNewest(keysetBatches(read, batchSizeOf(options)), options, viewOf(toJson, "pipeline", changed));
  });
}
