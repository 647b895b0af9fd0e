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
