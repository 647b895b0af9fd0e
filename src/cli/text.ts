// Users' text on a terminal.

import picocolors from "picocolors";
import { visible } from "../base/index.js";

/** Like `visible`, for text whose line breaks are meant. */
export function visibleLines(text: string): string {
  return text.split(/\r?\n/).map(visible).join("\n");
}

function coloursOf(output: NodeJS.WriteStream) {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const wanted = FORCE_COLOR ? !["0", "false"].includes(FORCE_COLOR) : Boolean(output.isTTY) && TERM !== "dumb";
  return picocolors.createColors(wanted && !NO_COLOR);
}

export const colours = coloursOf(process.stdout);
export const noteColours = coloursOf(process.stderr);

/** To the second, in UTC. */
export function time(at: Date): string {
  return `${at.toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/** "3.2 MB", in steps of 1,024 as Postgres counts. */
export function byteSize(bytes: number): string {
  const step = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${(bytes / 1024 ** step).toFixed(step === 0 ? 0 : 1)} ${["bytes", "kB", "MB", "GB", "TB"][step]}`;
}
