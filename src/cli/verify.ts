import { verifyLog } from "../app/index.js";
import { readHeads, type Verified } from "../audit/index.js";
import { counted, visible } from "../base/index.js";
import { EXIT, type ExitStatus } from "./exit.js";
import type { CommonOptions } from "./options.js";
import { print, printJson, showStatus } from "./output.js";
import { withService } from "./service.js";
import { colours, time } from "./text.js";

function linesOf({ pipeline, head, events, snapshots, versions, erasures, upgradedAt }: Verified): string[] {
  const counts = [
    counted(events, "event"),
    counted(snapshots, "snapshot"),
    counted(versions, "row version"),
    counted(erasures, "erasure"),
  ];
  return [
    `${visible(pipeline)}: ${colours.green("intact")} (${counts.join(", ")})`,
    ...(head ? [`  head ${head}`] : []),
    ...(upgradedAt
      ? [`  decisions are covered from ${time(new Date(upgradedAt))}; earlier ones as that upgrade found them`]
      : []),
  ];
}

export function verify(name: string | undefined, options: CommonOptions & { head?: string[] }): Promise<ExitStatus> {
  return withService(options, async ({ ask }) => {
    const heads = (await Promise.all((options.head ?? []).map(readHeads))).flat();
    const result = await ask(verifyLog, { pipeline: name, heads }, { onStatus: (text) => showStatus(visible(text)) });
    const lines = [
      ...result.pipelines.flatMap(linesOf),
      ...result.problems.map(({ message }) => `${colours.red("not intact:")} ${visible(message)}`),
    ];
    await (options.json
      ? printJson(result)
      : print(...(lines.length > 0 ? lines : ["The store has no pipelines yet."])));
    return result.ok ? EXIT.done : EXIT.failed;
  });
}
