import { messageOf } from "../rows/errors.js";
import { type ConfigDocument, type Path, report, valueAt } from "./document.js";
import { shownAt } from "./issues.js";

/** Checks the cron expression at `path`, if there is one. */
export async function checkCron(document: ConfigDocument, path: Path): Promise<void> {
  const cron = valueAt(document, path);
  if (typeof cron !== "string") return;
  const { Cron } = await import("croner");
  const refuse = (reason: string) => {
    const advice = 'Give minute, hour, day, month and weekday, such as "*/15 * * * *".';
    report(document, path, `schedule.cron can't be ${shownAt(document, path)}: ${reason}. ${advice}`);
  };
  // Croner would take text with a colon for the date of a single run.
  if (!/^(@\w+|[^\s:]+(\s+[^\s:]+){4,6})$/.test(cron.trim())) return refuse("it doesn't have five fields");
  try {
    if (!new Cron(cron).nextRun()) refuse("that time never comes");
  } catch (error) {
    refuse(messageOf(error).replace(/^CronPattern: |\.$/g, ""));
  }
}
