import { isatty } from "node:tty";
import colors from "picocolors";
import { destination, type Logger, pino, stdTimeFunctions } from "pino";
import { codeOf, messageOf, quote, RowtrailError, redact, suggest } from "../base/index.js";

export type { Logger };

const LEVELS = ["debug", "info", "warn", "error", "silent"];
const FORMATS = ["json", "text"];
const STANDARD_ERROR = 2;

type Entry = { level: string; time: string; msg?: string; err?: { message?: string; stack?: string } };

function setting(name: string, choices: string[], fallback: string): string {
  const value = process.env[name] || fallback;
  if (choices.includes(value)) return value;
  throw new RowtrailError("BAD_CONFIG", `${name} can't be ${quote(value)}. ${suggest(value, choices)}`);
}

/** Only these fields: a driver's error also carries its query's parameters. A stack helps only with our own faults. */
function describeError(error: unknown) {
  const unexpected = !(error instanceof RowtrailError) || error.code === "UNEXPECTED";
  let origin = error;
  while (origin instanceof Error && origin.cause instanceof Error) origin = origin.cause;
  const stack = unexpected && origin instanceof Error ? origin.stack : undefined;
  return { code: codeOf(error), message: messageOf(error), stack };
}

const printable = (text: string) =>
  text.replace(/[^\P{Cc}\n]/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);

function asText({ level, time, msg = "", err, ...fields }: Entry, colored: boolean): string {
  const { red, yellow, green, dim } = colors.createColors(colored);
  const tint = level === "info" ? green : level === "warn" ? yellow : level === "debug" ? dim : red;
  const details = Object.entries(fields)
    .filter(([name]) => name !== "pid" && name !== "hostname")
    .map(([name, value]) => ` ${name}=${/^[\w.:/-]+$/.test(String(value)) ? value : JSON.stringify(value)}`);
  const cause = err ? `\n${err.stack ?? err.message}` : "";
  const indented = (text: string) => printable(text).replaceAll("\n", "\n    ");
  const clock = new Date(time).toTimeString().slice(0, 8);
  return `${dim(clock)} ${tint(level.padEnd(5))} ${indented(msg)}${dim(printable(details.join("")))}${indented(cause)}`;
}

/** Lines of JSON on standard error, or plain text if that is a terminal. No secret gets through. */
export function createLogger(): Logger {
  const terminal = isatty(STANDARD_ERROR);
  const format = setting("ROWTRAIL_LOG_FORMAT", FORMATS, terminal ? "text" : "json");
  const output = destination({ fd: STANDARD_ERROR, sync: true });
  const write = (line: string) => {
    // Each text on its own, since redacting the whole line could take a closing quote with it.
    const entry: Entry = JSON.parse(line, (_, value) => (typeof value === "string" ? redact(value) : value));
    output.write(`${format === "json" ? JSON.stringify(entry) : asText(entry, terminal && !process.env.NO_COLOR)}\n`);
  };
  return pino(
    {
      level: setting("ROWTRAIL_LOG_LEVEL", LEVELS, "info"),
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      serializers: { err: describeError },
    },
    { write },
  );
}
