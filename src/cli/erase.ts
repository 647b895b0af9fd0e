import { type AnswerOf, askErasable, eraseKey } from "../app/index.js";
import type { Erased, Erasure } from "../audit/index.js";
import { counted, figure, RowtrailError, visible } from "../base/index.js";
import { canAsk, confirmed } from "./confirm.js";
import { warn } from "./exit.js";
import type { CommonOptions } from "./options.js";
import { note, print, printJson } from "./output.js";
import { withService } from "./service.js";
import { table } from "./table.js";
import { workOptions } from "./work.js";

interface EraseOptions extends CommonOptions {
  reason: string;
  keepDestination?: boolean;
  related?: boolean;
  notThrough?: string[];
  dryRun?: boolean;
  yes?: boolean;
}

/** Never with the key in it, since output ends up in logs. */
function inStore({ versions, planEntries, notes, copies, repeated }: Erasure, done: boolean): string {
  if (versions + planEntries + notes + copies === 0) {
    return repeated
      ? "the key was already erased"
      : `the store ${done ? "had" : "has"} nothing of this key; check that it is typed as the source has it`;
  }
  const counts = `${counted(versions, "row version")}, ${counted(planEntries, "planned change")} and ${counted(notes, "note")}`;
  return `${done ? "erased" : "would erase"} ${counts}${copies > 0 ? `, and ${counted(copies, "copied row")}` : ""}`;
}

function relatedLines({ tables = [] }: Erased): string[] {
  const rows = tables.map(({ pipeline, rows, presentRows, tableRows, through }) => [
    `  ${visible(pipeline)}`,
    counted(rows, "row"),
    `${figure(presentRows)} of the ${figure(tableRows)} that it has now`,
    through.length > 0 ? visible(`through ${through.join(", ")}`) : "",
  ]);
  return table(rows);
}

function inDestination({ destinationRows, tables }: Erased, { keepDestination, dryRun }: EraseOptions): string[] {
  if (keepDestination)
    return [`The destination keeps ${tables ? "each" : "its"} row for as long as the source has one.`];
  if (destinationRows === null) return [];
  if (destinationRows === 0) return ["The destination has no row with this key."];
  return [`${dryRun ? "Would delete" : "Deleted"} ${counted(destinationRows, "row")} in the destination.`];
}

/** Asks a person, and gives what they have agreed to. */
async function agreedTo(name: string, { found, hasDestination }: AnswerOf<typeof askErasable>, options: EraseOptions) {
  const rows = found.tables?.reduce((sum, each) => sum + each.rows, 0) ?? 1;
  const also =
    hasDestination && !options.keepDestination
      ? `, and delete ${rows > 1 ? "them" : "its row"} in the destination`
      : "";
  note([`${visible(name)}: ${inStore(found, false)}`, ...relatedLines(found)].join("\n"));
  for (const warning of found.warnings ?? []) warn(warning);
  if (await confirmed(`Erase ${rows > 1 ? `these ${figure(rows)} rows` : "the key"} for good${also}?`))
    return found.tables;
  throw new RowtrailError("CANCELLED", "Nothing was erased.");
}

export function erase(name: string, key: string, options: EraseOptions): Promise<void> {
  return withService(options, async ({ ask }) => {
    const { dryRun, related } = options;
    const request = { ...options, pipeline: name, key };
    const asks = !dryRun && !options.yes && canAsk();
    const agreed = asks ? await agreedTo(name, await ask(askErasable, request), options) : undefined;
    // Until the erasure begins, Ctrl-C ends the command at once.
    const { erasure, inGroup } = await ask(eraseKey, { ...request, agreed }, dryRun ? {} : workOptions(name, options));
    for (const warning of asks ? [] : (erasure.warnings ?? [])) warn(warning);
    if (options.json) return printJson({ pipeline: name, ...(dryRun && { dryRun }), ...erasure });
    return print(
      `${visible(name)}: ${inStore(erasure, !dryRun)}`,
      ...relatedLines(erasure),
      ...(inGroup && !related ? ["Rows that refer to it keep their history, unless you add --related."] : []),
      ...inDestination(erasure, options),
      ...(erasure.cascades ?? []).map(
        ({ rows, table, action }) => `${counted(rows, "row")} of ${visible(table)} would be ${action} with it.`,
      ),
      dryRun
        ? "Dry run: nothing was changed."
        : 'Later syncs skip the key, until "rowtrail readmit". Remove it yourself from the source, written diff documents and backups.',
    );
  });
}
