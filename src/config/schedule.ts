import { messageOf } from "../base/index.js";
import { type ConfigDocument, type Path, report, valueAt } from "./document.js";
import { shownAt } from "./issues.js";

const ADVICE = 'Give minute, hour, day, month and weekday, such as "*/15 * * * *".';
const WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
/** Not the number after `#` or `/`, which is a count. */
const WEEKDAY_NUMBER = /(?<![#/\d])[1-7](?!\d)/g;
/** Of the fields with seconds first. A step from a start, `5/15`, needs its end spelt out. */
const LAST_VALUES = [59, 59, 23, 31, 12, "SAT"];

/** The fields of AWS or Quartz, with seconds first, as we write them. Both count weekdays from Sunday as 1. */
function translated(fields: string[]): string {
  const ours = fields.map((field, index) =>
    (index === 5 ? field.replace(WEEKDAY_NUMBER, (day) => WEEKDAYS[Number(day) - 1] ?? day) : field)
      .replace("?", "*")
      .replace(/^(\w+)\//, (_step, start) => (start === "0" ? "*/" : `${start}-${LAST_VALUES[index] ?? 9999}/`))
      .replace(/^([A-Z]{3})L$/, "$1#L"),
  );
  return (ours[0] === "0" && (ours[6] ?? "*") === "*" ? ours.slice(1, 6) : ours).join(" ");
}

/** If the text was, or may have been, written for a scheduler that reads it otherwise: why, and what it means there. */
function otherReading(cron: string): { reason: string; there: string; meant: string } | undefined {
  const wrapped = /^cron\((.*)\)$/.exec(cron)?.[1];
  const fields = (wrapped ?? cron).trim().split(/\s+/);
  const [, , third, fourth, fifth, sixth = ""] = fields;
  // AWS needs a `?` for the day or the weekday. With seconds first, those places are the hour and the month.
  if (fields.length === 6 && (wrapped || third === "?" || fifth === "?" || /^\d{4}/.test(sixth))) {
    const reason = "it is ambiguous, since six fields start with seconds here, and end with the year in AWS";
    return { reason, there: "AWS", meant: translated(["0", ...fields]) };
  }
  if ((fields.length === 7 || (fields.length === 6 && fourth === "?")) && sixth.match(WEEKDAY_NUMBER)) {
    const reason = "it is ambiguous, since weekday 1 is Monday here, and Sunday in Quartz, so name the day";
    return { reason, there: "Quartz", meant: translated(fields) };
  }
  return undefined;
}

/** Checks the cron expression at `path`, if there is one. */
export async function checkCron(document: ConfigDocument, path: Path): Promise<void> {
  const cron = valueAt(document, path);
  if (typeof cron !== "string") return;
  const { Cron } = await import("croner");

  function faultOf(text: string): string | undefined {
    // Croner would take text with a colon for the date of a single run.
    if (!/^(@\w+|[^\s:]+(\s+[^\s:]+){4,6})$/.test(text)) return "it doesn't have five fields";
    const fields = text.split(/\s+/);
    const days = fields.length === 5 ? [2, 4] : [3, 5];
    // Elsewhere it means "the time of starting" to some schedulers, and "every" to Croner.
    if (fields.some((field, index) => field.includes("?") && !days.includes(index))) {
      return "only the day and the weekday can be ?";
    }
    try {
      return new Cron(text).nextRun() ? undefined : "that time never comes";
    } catch (error) {
      return messageOf(error).replace(/^CronPattern: |\.$/g, "");
    }
  }

  const other = otherReading(cron.trim());
  const reason = other?.reason ?? faultOf(cron.trim());
  if (reason === undefined) return;
  const advice =
    other && !faultOf(other.meant) ? `For what ${other.there} means by it, write "${other.meant}".` : ADVICE;
  report(document, path, `schedule.cron can't be ${shownAt(document, path)}: ${reason}. ${advice}`);
}
